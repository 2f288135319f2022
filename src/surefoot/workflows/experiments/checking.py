"""Checking a declaration against the task that it names, before anything is written."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.critics.games.settings import GameTraining
from surefoot.critics.settings import Training
from surefoot.episodes.model import Episodes
from surefoot.episodes.origins import Case, require_simulator
from surefoot.episodes.readers import read
from surefoot.learning.batches import apportion
from surefoot.learning.config import ImproveConfig
from surefoot.rollouts.environment import Environment
from surefoot.rollouts.games import as_cases
from surefoot.workflows.cases import cases
from surefoot.workflows.experiments.declaration import CRITIC, POLICY, Declaration, Env
from surefoot.workflows.fit import fit

_FOR_GAMES = "states", "critic", "play.epsilon", "play.env_batch", "play.splits"
_FOR_ROBOTS = "env.demonstrations", "env.recordings", "play.candidates", "play.spread"


def checked_inputs(declared: Declaration, beside: Path) -> tuple[tuple[Case, ...], Episodes | None]:
    """What the plan keeps: a game's cases, and a robot's own recordings."""
    if (env := declared.env) is None:
        source = declared.cases
        cohort = (
            as_cases(beside / source.file) if source.file else cases(**source.model_dump(exclude={"file"}))
        )
    elif (world := env.make()).is_game:
        cohort = _cases_of(env)
    else:
        _check_robot(declared, world)
        return (), _recordings(env, world, beside)
    _check_games(declared, cohort)
    return cohort, None


def _cases_of(env: Env) -> tuple[Case, ...]:
    """Dev and calibration each get a quarter as many as train, as in `cases`."""
    quarter = math.ceil(env.episodes / 4)
    counts = {"train": env.episodes, "dev": quarter, "calibration": quarter, "test": env.test_episodes}
    dealt = cases(env=env.id, arguments=env.arguments, count=7 * max(quarter, env.test_episodes))
    return tuple(
        case.but(success_key=env.success_key)
        for split, count in counts.items()
        for case in islice(as_cases(dealt, [split]), count)
    )


def _check_games(declared: Declaration, cohort: tuple[Case, ...]) -> None:
    _refuse_keys(declared, _FOR_ROBOTS, "a robot's task")
    for env in {case.env for case in cohort}:
        require_simulator(env)
    as_cases(cohort, ("train", "dev", "test"))  # refuses a cohort that lacks one
    tasks, start = {case.task for case in cohort if case.split == "train"}, None
    for step in (POLICY, CRITIC, *declared.arm_names):
        with _flags_of(step):
            training = GameTraining.resolve(declared.flags(step, game=True), start, gpu=False)
        start = start or training
        roles = 2 if training.stage == "critic" and training.retention_fraction else 1
        strata = roles * len(tasks) if training.balance == "task" else roles
        apportion(np.ones(strata), training.batch_questions)  # refuses a batch that cannot hold them all


def _check_robot(declared: Declaration, world: Environment) -> None:
    if world.hardware:
        raise SurefootError(
            f"{world.id} is hardware, and an experiment plays every arm unattended from the same starts. "
            "Name a simulator, or use `surefoot sweep` on the robot."
        )
    require_simulator(world.id)
    _refuse_keys(declared, _FOR_GAMES, "a game")
    known = set(inspect.signature(fit).parameters) - {"data", "device"}
    if unknown := sorted(set(declared.policy) - known):
        raise SurefootError(f"policy may set {', '.join(sorted(known))}, but not {unknown[0]}.")
    for step in declared.arm_names:
        with _flags_of(step):
            flags = declared.flags(step, game=False)
            ImproveConfig.checked(discount=flags.pop("discount"))
            Training.checked(**flags)


def _recordings(env: Env, world: Environment, beside: Path) -> Episodes | None:
    if env.recordings is None:
        if getattr(world.unwrapped, "teacher", None) is None:
            raise SurefootError(f"{env.id} has no built-in teacher. Give your own log as env.recordings.")
        return None
    if "demonstrations" in env.model_fields_set:
        raise SurefootError("env.recordings takes the place of env.demonstrations. Leave one out.")
    recordings = read(beside / env.recordings)
    world.layout(recordings.schema)  # refuses those of another task
    return recordings


def _refuse_keys(declared: Declaration, keys: tuple[str, ...], owner: str) -> None:
    given = declared.model_dump(exclude_unset=True)
    for key in keys:
        table, _, name = key.rpartition(".")
        if name in (given.get(table, ()) if table else given):
            raise SurefootError(f"{key} is for {owner}. Leave it out of the experiment's file.")


@contextmanager
def _flags_of(step: str) -> Iterator[None]:
    try:
        yield
    except SurefootError as error:
        raise SurefootError(f"The flags of {step}: {error}") from error
