"""One step of an experiment, made in the experiment's folder or on a machine that cannot see it."""

import importlib
import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from safetensors.numpy import save_file

from surefoot.agents.agent import Agent, load
from surefoot.base.errors import SurefootError
from surefoot.base.folders import CONFIG, new_folder
from surefoot.base.resuming import resumable
from surefoot.base.source import source_hash
from surefoot.critics.games.model import GameModel
from surefoot.episodes.model import Episodes
from surefoot.episodes.store import write
from surefoot.evaluation.rollout import rollout
from surefoot.learning.forecasters import TrainingRun
from surefoot.learning.games.questions import QuestionSet, questions
from surefoot.learning.transitions import Transitions
from surefoot.rollouts.breakdowns import Breakdowns
from surefoot.rollouts.workers import Workers
from surefoot.workflows.experiments.declaration import CRITIC, POLICY, RANDOM, TEACHER
from surefoot.workflows.experiments.steps import EPISODES, FORECASTS, MODEL, QUESTIONS, Receipt, Steps
from surefoot.workflows.fit import fit
from surefoot.workflows.record import record
from surefoot.workflows.train import attach, train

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
    """Train a step's model if it has one, play, and state the odds on the cycle's last held-out episodes.

    `modules` register the games, and the user has allowed them where the run started.
    """
    if (steps.folder / name).exists():  # its first worker died with the work done
        return f"Finished {name}."
    for module in modules:
        importlib.import_module(module)
    out, receipt = steps.folder, Receipt(step=name, inputs=steps.inputs(name), code=source_hash())
    receipt = receipt.but(gpu=os.environ.get("CUDA_VISIBLE_DEVICES") or None)
    with resumable(out / name, receipt.inputs), new_folder(out / name, "step", lambda: receipt) as folder:
        seconds, agent, run = {}, None, None
        if name not in (RANDOM, TEACHER):
            started = time.perf_counter()
            agent, run = _learn(steps, name, folder / MODEL, device)
            seconds["training"] = time.perf_counter() - started
        if run:
            seconds["targets"] = run.target_seconds
            receipt = receipt.but(
                td_residual=run.td_residual,
                target_refreshes=run.target_refreshes,
                target_inferences=run.target_inferences,
            )
        started = time.perf_counter()
        played = _play(steps, name, agent and replace(agent, device=device), workers)
        receipt = receipt.but(seconds=seconds | {"playing": time.perf_counter() - started})
        if causes := Breakdowns.among(played).fault_causes:
            shutil.rmtree(out / f"{name}.unfinished/episodes", True)  # or resuming would find the same fault
            raise SurefootError(
                f"The step {name} cannot be compared. {causes[0]} Put that right, and run again."
            )
        write(played, folder / EPISODES)
        if name == CRITIC:
            questions(played, retain=_taught(steps)).save(folder / QUESTIONS)
        if agent and (critic := agent.chooser) and not critic.settings.patience:  # a discount spoils the odds
            held_out = steps.held_out(played if name == CRITIC else steps.episodes(steps.cycle[-1]))
            odds = {
                split: Transitions.of(own, critic).answer(critic)[:, 0] for split, own in held_out.items()
            }
            save_file(odds, folder / FORECASTS)
    return f"Finished {name}: {played.succeeded.sum()} of {len(played)} episodes succeeded."


def _learn(steps: Steps, name: str, out: Path, device: str) -> tuple[Agent, TrainingRun | None]:
    """A step's agent, which is saved in `out`."""
    flags, play, run = steps.declared.flags(name, steps.of_games), steps.declared.play, None
    if not steps.robot:
        material, start = _material(steps, name)
        run = train(material, init_checkpoint=start, device=device, **flags)
        run.critic.save(out)
        return Agent.of_game(cast(GameModel, run.critic), play.epsilon), run
    if name == POLICY:
        agent = fit(steps.recordings() or steps.episodes(TEACHER), device=device, **flags)
        agent = agent.but(spread=play.spread, spread_on_hardware=False)  # it was declared for a simulator
    else:
        agent, played = load(steps.folder / POLICY / MODEL, device), steps.episodes(POLICY)
        rollouts = played.holding(played.items[steps.robot.test_episodes :])
        run = train(rollouts, agent=agent, device=device, **flags)
        agent = attach(agent, run.critic, choose=True, candidates=play.candidates)
    agent.save(out)
    return agent, run


def _play(steps: Steps, name: str, agent: Agent | None, workers: Workers) -> Episodes:
    """The later steps learn from the cycle's episodes, and the rest are played only to be compared."""
    play, teaches = steps.declared.play, name in (TEACHER, POLICY, CRITIC)
    if not (env := steps.robot):
        agent = agent or Agent.of_game(epsilon=1 if name == RANDOM else play.epsilon)
        cohort = [case for case in steps.cases() if teaches or case.split in play.splits]
        return rollout(agent, cases=cohort, env_batch=play.env_batch, seed=play.seed, workers=workers).played
    if agent is None:
        return record(env.make(), env.demonstrations, seed=play.seed, workers=workers)
    count = env.test_episodes + teaches * env.episodes
    return rollout(agent, env.make(), count, keep_candidates=False, seed=play.seed, workers=workers).played


def _material(steps: Steps, name: str) -> tuple[QuestionSet, Path | None]:
    """The questions from which a game's step learns, and the checkpoint from which it starts."""
    if name == POLICY:
        return _taught(steps), None
    if name == CRITIC:
        return questions(steps.episodes(POLICY), retain=_taught(steps)), steps.folder / POLICY / MODEL
    return QuestionSet.read(steps.folder / CRITIC / QUESTIONS), steps.folder / CRITIC / MODEL


def _taught(steps: Steps) -> QuestionSet:
    return questions(steps.episodes(TEACHER), states=steps.declared.states)
