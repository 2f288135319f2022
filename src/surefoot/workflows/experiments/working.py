"""One step of an experiment, made in the experiment's folder or on a machine that cannot see it."""

import importlib
import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from safetensors.numpy import save_file

from surefoot.base.errors import SurefootError
from surefoot.base.folders import CONFIG, new_folder
from surefoot.base.resuming import resumable
from surefoot.base.source import source_hash
from surefoot.control.games.agent import GameAgent
from surefoot.control.workers import Workers
from surefoot.critics.games.dataset import QuestionSet
from surefoot.episodes.origins import SPLITS
from surefoot.episodes.store import write
from surefoot.workflows.experiments.declaration import CRITIC, CYCLE, HELD_OUT, POLICY, RANDOM, TEACHER
from surefoot.workflows.experiments.steps import (
    CASES,
    EPISODES,
    FORECASTS,
    MODEL,
    PLAN,
    QUESTIONS,
    Receipt,
    Steps,
)
from surefoot.workflows.games.learning import forecast, train_game_model
from surefoot.workflows.games.playing import as_cases, play_cases, record_cases
from surefoot.workflows.games.questions import questions

Files = Mapping[str, bytes]  # by path within a folder


def files_of(root: Path, folders: Sequence[str] = (".",)) -> Files:
    files = (file for name in folders for file in (root / name).rglob("*") if file.is_file())
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def make_elsewhere(inputs: Files, modules: Sequence[str], device: str, name: str) -> tuple[str, Files]:
    """A step's news and files, from those of the steps that it reads."""
    with tempfile.TemporaryDirectory(prefix="surefoot-") as scratch:
        _unpack(inputs, Path(scratch))
        return make(Steps(Path(scratch)), modules, device, 1, name), files_of(Path(scratch, name))


def receive(step: Path, files: Files) -> None:
    with new_folder(step, "step", Receipt.model_validate_json(files[CONFIG])) as draft:
        _unpack(files, draft)


def _unpack(files: Files, root: Path) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def make(steps: Steps, modules: Sequence[str], device: str, workers: Workers, name: str) -> str:
    """Train a step's model if it has one, play, and state the odds on the critic's held-out episodes.

    `modules` register the games, and the user has allowed them where the run started.
    """
    if (steps.folder / name).exists():  # its first worker died with the work done
        return f"Finished {name}."
    for module in modules:
        importlib.import_module(module)
    declared, out, play = steps.declared, steps.folder, steps.declared.play
    receipt = Receipt(step=name, inputs=steps.inputs(name), code=source_hash())
    receipt = receipt.but(gpu=os.environ.get("CUDA_VISIBLE_DEVICES") or None)
    # The later steps learn from the cycle's episodes, and the rest are played only to be compared.
    splits = SPLITS if name in (TEACHER, POLICY, CRITIC) else play.splits
    cohort = [case for case in as_cases(out / PLAN / CASES) if case.split in splits]
    playing: dict[str, Any] = {"env_batch": play.env_batch, "seed": play.seed, "workers": workers}
    with resumable(out / name, receipt.inputs), new_folder(out / name, "step", lambda: receipt) as folder:
        seconds, model = {}, None
        if name not in (RANDOM, TEACHER):
            material, start = _material(steps, name)
            run = train_game_model(material, init_checkpoint=start, device=device, **declared.flags(name))
            model, seconds = run.model, {"training": run.seconds, "targets": run.target_seconds}
            model.save(folder / MODEL)
            receipt = receipt.but(td_residual=run.td_residual)
        started = time.perf_counter()
        if model is None:
            result = record_cases(cohort, epsilon=1 if name == RANDOM else play.epsilon, **playing)
        else:
            result = play_cases(GameAgent.of(model), cohort, epsilon=play.epsilon, **playing)
        receipt = receipt.but(seconds=seconds | {"playing": time.perf_counter() - started})
        if result.faults:
            shutil.rmtree(out / f"{name}.unfinished/episodes", True)  # or resuming would find the same fault
            raise SurefootError(
                f"The step {name} cannot be compared. {result.fault_causes[0]} Put that right, and run again."
            )
        write(result.played, folder / EPISODES)
        if name == CRITIC:
            material = questions(result.played, retain=material)
            material.save(folder / QUESTIONS)
        if model is not None and name != POLICY:
            held_out = {split: material.outcome_episodes(split) for split in HELD_OUT}
            save_file({split: forecast(model, e) for split, e in held_out.items() if e}, folder / FORECASTS)
    return f"Finished {name}: {result.successes} of {result.episodes} cases won."


def _material(steps: Steps, name: str) -> tuple[QuestionSet, Path | None]:
    """The questions from which a step learns, and the checkpoint from which it starts."""
    if name not in CYCLE:
        return QuestionSet.read(steps.folder / CRITIC / QUESTIONS), steps.folder / CRITIC / MODEL
    taught = questions(steps.episodes(TEACHER), states=steps.declared.states)
    if name == POLICY:
        return taught, None
    return questions(steps.episodes(POLICY), retain=taught), steps.folder / POLICY / MODEL
