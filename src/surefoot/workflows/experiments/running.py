"""Running a declared experiment: the whole cycle, then every arm, skipping what is already done."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors.numpy import save_file

from surefoot.base.errors import SurefootError
from surefoot.base.folders import REPORT, check_output, is_report, new_folder
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.source import archive_source, source_hash
from surefoot.base.types import Location
from surefoot.control.games.agent import GameAgent
from surefoot.control.workers import check_workers, spread
from surefoot.critics.batches import apportion
from surefoot.critics.games.dataset import QuestionSet
from surefoot.episodes.origins import SPLITS, Case
from surefoot.episodes.store import write
from surefoot.tasks.games.cases import write_cases
from surefoot.workflows.experiments.declaration import (
    CRITIC,
    CYCLE,
    HELD_OUT,
    POLICY,
    RANDOM,
    TEACHER,
    Declaration,
)
from surefoot.workflows.experiments.steps import (
    CASES,
    EPISODES,
    FORECASTS,
    MODEL,
    PLAN,
    QUESTIONS,
    SOURCE,
    Receipt,
    Steps,
    is_experiment,
)
from surefoot.workflows.experiments.summary import Summary, summarize
from surefoot.workflows.games.learning import forecast, train_game_model
from surefoot.workflows.games.playing import as_cases, cases, play_cases, record_cases
from surefoot.workflows.games.questions import questions

_LOCK, _DRAFTS = ".lock", ".*.unfinished-*"


def experiment(
    file: Location,
    out: Location,
    *,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
) -> Summary:
    """Run the experiment that a TOML file declares. Run it again to resume; `overwrite` starts afresh."""
    declared, out, device = Declaration.read(file), Path(out), str(pick_device(device))
    check_workers(workers)
    cohort = _cohort(declared, Path(file).parent)
    if workers is None and device != "cpu":
        workers = 1
    with _claimed(out):
        steps = _planned(out, declared, cohort, overwrite)
        done = steps.check_inputs(steps.receipts())
        if done:
            changed = any(receipt.code != source_hash() for receipt in done.values())
            announce(f"Resuming after {len(done)} steps." + changed * " Surefoot's source has changed since.")
        waiting = [name for name in steps.names if name not in done]
        for name in filter(CYCLE.__contains__, waiting):
            announce(_run(steps, name, device, workers))
        for news in spread([partial(_run, steps, n, device, 1) for n in waiting if n not in CYCLE], workers):
            announce(news)
    return summarize(out)


def _cohort(declared: Declaration, beside: Path) -> tuple[Case, ...]:
    source = declared.cases
    cohort = as_cases(beside / source.file) if source.file else cases(**source.model_dump(exclude={"file"}))
    as_cases(cohort, ("train", "dev", "test"))  # refuses a cohort that lacks one
    tasks = {case.task for case in cohort if case.split == "train"}
    for training in declared.trainings():  # refuses a batch that cannot hold every task and role
        roles = 2 if training.stage == "critic" and training.retention_fraction else 1
        apportion(
            np.ones(roles * len(tasks) if training.balance == "task" else roles), training.batch_questions
        )
    return cohort


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Hold the folder against a second run, and clear away what an interrupted one left unfinished."""
    if not is_experiment(out):
        check_output(out / PLAN, overwrite=False)
        if set(out.glob("*")) - {out / _LOCK, *out.glob(_DRAFTS)}:
            raise SurefootError(f"{out} exists, and is not an experiment's folder. Choose another name.")
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SurefootError(
            f"Another run is working in {out}. Wait for it, or choose another name."
        ) from error
    with lock:
        for draft in out.glob(_DRAFTS):
            shutil.rmtree(draft)
        yield


def _planned(out: Path, declared: Declaration, cohort: tuple[Case, ...], overwrite: bool) -> Steps:
    if is_experiment(out):
        steps = Steps(out)
        if not overwrite:
            if steps.declared != declared or as_cases(out / PLAN / CASES) != cohort:
                raise SurefootError(
                    f"{out} holds an experiment that was declared otherwise, and a declaration cannot change "
                    "once it has started. Choose another name, or pass --overwrite."
                )
            return steps
        earlier = [out / name for name in reversed(steps.names) if (out / name).exists()]
        for step in (*earlier, out / PLAN):
            check_output(step, overwrite)
        if is_report(out / REPORT):
            (out / REPORT).unlink()
        for step in earlier:
            shutil.rmtree(step.rename(out / f".{step.name}.unfinished-old"))
    with new_folder(out / PLAN, "plan", declared, overwrite) as folder:
        write_cases(cohort, folder / CASES)
        archive_source(folder / SOURCE)
    return Steps(out)


def _run(steps: Steps, name: str, device: str, workers: int | None) -> str:
    """One step: train its model if it has one, play, and state the odds on the critic's held-out episodes."""
    declared, out, play = steps.declared, steps.folder, steps.declared.play
    receipt = Receipt(step=name, inputs=steps.inputs(name), code=source_hash())
    # The later steps learn from the cycle's episodes, and the rest are played only to be compared.
    splits = SPLITS if name in (TEACHER, POLICY, CRITIC) else play.splits
    cohort = [case for case in as_cases(out / PLAN / CASES) if case.split in splits]
    playing: dict[str, Any] = {"env_batch": play.env_batch, "seed": play.seed, "workers": workers}
    with new_folder(out / name, "step", lambda: receipt) as folder:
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
