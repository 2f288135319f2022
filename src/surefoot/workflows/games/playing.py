"""Making cases, and playing them: by the teachers, or by a game model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from surefoot.analysis.balanced import balanced_rate
from surefoot.analysis.faults import Faults
from surefoot.base.errors import SurefootError
from surefoot.base.statistics import Interval, wilson
from surefoot.base.types import Location
from surefoot.control.games.player import Teaching
from surefoot.control.games.world import ENV_BATCH, collect_cases
from surefoot.control.playing import EPSILON
from surefoot.control.workers import Workers
from surefoot.episodes.model import Episodes
from surefoot.episodes.origins import SPLITS, Case
from surefoot.tasks.games.cases import check_splits, read_cases
from surefoot.tasks.games.cohorts import cohort, cohort_of

if TYPE_CHECKING:  # making cases and recording teachers never import PyTorch
    from surefoot.control.games.agent import GameAgent

AnyCases: TypeAlias = Sequence[Case] | Location

_COUNT = 200  # cases of a user's own game


@dataclass(frozen=True)
class SplitRate:
    split: str
    episodes: int
    success_rate: float  # with tasks weighing equally
    interval: Interval | None
    by_task: dict[str, float]


@dataclass(frozen=True)
class Played(Faults):
    episodes: int  # that no fault broke off
    frames: int
    successes: int
    success_rate: float  # of all the episodes
    interval: Interval
    splits: tuple[SplitRate, ...]
    policy: str | None  # the identity of what played
    played: Episodes = field(repr=False, compare=False)

    @classmethod
    def of(cls, everything: Episodes) -> "Played":
        played, rates = everything.without_faults(), []
        for split in SPLITS:
            if rows := [row for row, episode in enumerate(played) if episode.case.split == split]:
                won = played.succeeded[rows]
                tasks, layouts = np.array([(played[r].case.task, played[r].case.layout) for r in rows]).T
                rate = balanced_rate(won, tasks, layouts)
                by_task = {task: float(won[tasks == task].mean()) for task in dict.fromkeys(tasks.tolist())}
                rates.append(SplitRate(split, len(rows), rate.mean, rate.interval, by_task))
        wins, count = int(played.succeeded.sum()), len(played)
        return cls(
            episodes=count,
            frames=played.frames,
            successes=wins,
            success_rate=wins / count,
            interval=wilson(wins, count),
            splits=tuple(rates),
            policy=played[0].policy,
            played=everything,
            **vars(Faults.among(everything)),
        )


def cases(
    *,
    scale: int | None = None,
    test_scale: int | None = None,
    tasks: Iterable[str] | None = None,
    env: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    count: int | None = None,
    seed: int = 0,
) -> tuple[Case, ...]:
    """The built-in games' 228 cases times `scale`; or `count` cases of the one game `env`."""
    if env is None:
        if arguments or count is not None:
            raise SurefootError(
                "--count and --env-arg describe one game. Name it with --env, or use --scale."
            )
        return cohort(1 if scale is None else scale, seed, tasks, test_scale)
    if (scale, test_scale, tasks) != (None, None, None):
        raise SurefootError(
            "--scale, --test-scale and --task are for the built-in cohort. With --env, use --count."
        )
    return cohort_of(env, arguments, _COUNT if count is None else count, seed)


def record_cases(
    cases: AnyCases,
    *,
    splits: Sequence[str] = (),
    epsilon: float | None = None,
    env_batch: int | None = None,
    seed: int = 0,
    workers: Workers = None,
) -> Played:
    """Play each case with its game's teacher, and keep its probabilities. At ε = 1, play is random."""
    teacher, batch = Teaching(EPSILON if epsilon is None else epsilon), _batch(env_batch)
    chosen = as_cases(cases, splits)
    return Played.of(collect_cases(teacher, chosen, seed, env_batch=batch, workers=workers, teach=True))


def play_cases(
    agent: "GameAgent | Location",
    cases: AnyCases,
    *,
    splits: Sequence[str] = (),
    controller: str | None = None,
    epsilon: float | None = None,
    env_batch: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
) -> Played:
    """Play each case once. An episode depends on its case and `seed`, and not on `env_batch` or `workers`."""
    from surefoot.control.games.agent import as_game_agent

    chosen = as_cases(cases, splits)
    agent = as_game_agent(agent, device).but(controller=controller, epsilon=epsilon)
    if workers is None and agent.model.device.type != "cpu":
        workers = 1  # each worker would put a copy on the device
    return Played.of(collect_cases(agent, chosen, seed, env_batch=_batch(env_batch), workers=workers))


def as_cases(cases: AnyCases, splits: Sequence[str] = ()) -> tuple[Case, ...]:
    """The cases of these splits, or else all of them."""
    cases = read_cases(cases) if isinstance(cases, str | PathLike) else cases
    check_splits(cases)
    present = [split for split in SPLITS if any(case.split == split for case in cases)]
    if absent := [split for split in splits if split not in present]:
        raise SurefootError(f"No case is in the split {absent[0]!r}. Choose from {', '.join(present)}.")
    return tuple(case for case in cases if not splits or case.split in splits)


def _batch(env_batch: int | None) -> int:
    return ENV_BATCH if env_batch is None else env_batch
