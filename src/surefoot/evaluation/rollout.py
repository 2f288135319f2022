"""Playing an agent to measure it: one setting, or several on paired seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.agents.config import Playing
from surefoot.base.balanced import balanced_rate
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.statistics import Interval, difference, wilson
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.episodes.origins import SPLITS
from surefoot.evaluation.boundaries import Boundaries
from surefoot.rollouts.breakdowns import Breakdowns
from surefoot.rollouts.games import AnyCases
from surefoot.rollouts.inputs import AnyAgent, AnyEnvironment, as_environment, ready_for
from surefoot.rollouts.repeats import Openings, repeats_note, trials
from surefoot.rollouts.workers import Workers, collect, collect_each

_EPISODES = 100


@dataclass(frozen=True)
class SplitRate:
    split: str
    episodes: int
    success_rate: float  # with tasks weighing equally
    interval: Interval | None
    by_task: dict[str, float]

    @classmethod
    def of(cls, split: str, episodes: Episodes) -> "SplitRate":
        won = episodes.succeeded
        tasks, layouts = np.array([(e.case.task, e.case.layout) for e in episodes]).T
        rate = balanced_rate(won, tasks, layouts)
        by_task = {task: float(won[tasks == task].mean()) for task in dict.fromkeys(tasks.tolist())}
        return cls(split, len(episodes), rate.mean, rate.interval, by_task)


@dataclass(frozen=True)
class Tally(Breakdowns):
    """How one agent did. An episode that was aborted, or broke off, counts neither for it nor against it.

    Episodes that repeat each other frame for frame count once in the interval.
    """

    executor: str
    horizon: int
    controller: str | None
    policy: str | None  # the identity of what played
    episodes: int
    frames: int
    aborted: int
    repeats: int  # of an earlier episode
    successes: int
    success_rate: float
    interval: Interval
    score: float  # the mean of each episode's highest reward
    draws: float  # decisions an episode
    route_changes: float | None  # an episode, where routes are tagged
    splits: tuple[SplitRate, ...]  # of a game's cases
    succeeded: Array = field(repr=False, compare=False)
    finished: Array = field(repr=False, compare=False)
    openings: Openings = field(repr=False, compare=False)

    @classmethod
    def of(cls, played: Episodes, playing: Playing | None = None) -> "Tally":
        playing = playing or Playing(horizon=1)
        finished = np.array([episode.outcome.known for episode in played])
        if not finished.any():
            played.without_faults()  # names the cause, if they all broke off
            raise SurefootError(f"All {len(played)} episodes were aborted, so there is no rate to give.")
        judged = [episode for episode in played if episode.outcome.known]
        routes = [episode.decisions.routes for episode in judged if episode.decisions]
        changes = sum(int(np.count_nonzero(np.diff(each))) for each in routes)
        successes, broken = int(played.succeeded.sum()), Breakdowns.among(played)
        counted = trials(played)
        return cls(
            **vars(broken),
            executor=playing.executor,
            horizon=playing.horizon,
            controller=playing.controller,
            policy=played[0].policy,
            episodes=len(played),
            frames=played.frames,
            aborted=len(played) - len(judged) - broken.faults,
            repeats=len(judged) - counted,
            successes=successes,
            success_rate=successes / len(judged),
            interval=wilson(successes * counted / len(judged), counted),
            score=float(
                np.mean([episode.rewards.max() for episode in judged if episode.rewards is not None])
            ),
            draws=sum(map(len, routes)) / len(judged),
            route_changes=changes / len(judged) if routes and routes[0][0] >= 0 else None,
            splits=tuple(
                SplitRate.of(split, played.holding(own))
                for split in SPLITS
                if played.are_games and (own := [e for e in judged if e.case.split == split])
            ),
            succeeded=played.succeeded,
            finished=finished,
            openings=Openings.of(played),
        )

    @property
    def way(self) -> str:
        """What sets it apart from another setting with the same horizon."""
        return self.controller or self.executor

    def pairs_with(self, other: "Tally") -> bool:
        """Whether both finished the same seeds, and these gave both the same starts and noise."""
        return np.array_equal(self.finished, other.finished) and self.openings.match(other.openings)

    def lead_over(self, other: "Tally") -> Interval:
        """For the difference in success on the same seeds."""
        mine, theirs = self.succeeded[self.finished], other.succeeded[other.finished]
        counted = len(mine) - self.repeats, len(theirs) - other.repeats
        return difference(mine, theirs, self.pairs_with(other), counted)

    def repeats_note(self) -> str | None:
        return repeats_note(self.repeats, int(self.finished.sum()))


@dataclass(frozen=True)
class Rollout(Tally):
    played: Episodes = field(repr=False, compare=False)
    agent: Agent = field(repr=False, compare=False)  # as it played


@dataclass(frozen=True)
class Row(Tally):
    difference: float  # from the best row's rate
    difference_interval: Interval
    paired: bool  # whether its seeds gave it the best row's starts and noise
    boundaries: Boundaries


@dataclass(frozen=True)
class Sweep:
    rows: tuple[Row, ...]
    best: Row
    env: str

    def notes(self) -> list[str]:
        """What to say beside the table."""
        notes = [
            f"{row.way} at {row.horizon}: {note}"
            for row in self.rows
            for note in (row.fault_note(), row.repeats_note())
            if note
        ]
        if not all(row.openings.match(self.best.openings) for row in self.rows):
            notes.append(
                f"The differences are not paired: one seed gave {self.env} different starts or noise. To "
                "narrow them, have it draw only from the seed that reset() is given."
            )
        return notes


def rollout(
    agent: AnyAgent,
    env: AnyEnvironment | None = None,
    episodes: int | None = None,
    *,
    cases: AnyCases | None = None,
    splits: Sequence[str] = (),
    env_batch: int | None = None,
    keep_candidates: bool = True,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
    **playing: Any,
) -> Rollout:
    """Play seeded episodes in `env`, 100 by default, or each of a game's `cases` once.

    These seeds are never the ones that `record` or `improve` play. Without `keep_candidates`, each decision
    keeps only the chunk that was played, which saves memory. Other keywords change how the agent plays:
    `horizon`, `executor`, `controller`, `epsilon`, `spread`, `delay` and `background`.
    """
    world = as_environment(env, cases, splits, env_batch, seed)
    seeds = world.seeds(seed, "rollout", _count(episodes, cases))
    agent = ready_for(agent, world, device, **playing)
    played = collect(agent, world, seeds, workers, keep_candidates)
    return Rollout(**vars(Tally.of(played, agent.playing)), played=played, agent=agent)


def _count(episodes: int | None, cases: AnyCases | None) -> int | None:
    if cases is None:
        return _EPISODES if episodes is None else episodes
    refuse("does not go with --cases", episodes=episodes)
    return None


def sweep(
    agent: AnyAgent,
    env: AnyEnvironment | None = None,
    episodes: int | None = None,
    horizons: Sequence[int] = (),
    executors: Sequence[str] = (),
    controllers: Sequence[str] = (),
    *,
    cases: AnyCases | None = None,
    splits: Sequence[str] = (),
    spread: float | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
    **playing: Any,
) -> Sweep:
    """Play every combination of these settings on the seeds of `rollout`, and compare each with the best."""
    world = as_environment(env, cases, splits, seed=seed)
    seeds = world.seeds(seed, "rollout", _count(episodes, cases))
    agent = ready_for(agent, world, device, spread=spread)
    choices: list[Any] = [dict.fromkeys(each) or [None] for each in (controllers, executors, horizons)]
    agents = [agent.but(controller=c, executor=x, horizon=h, **playing) for c, x, h in product(*choices)]
    tallies, boundaries = {}, {}
    for index, played in collect_each(agents, world, seeds, workers, candidates=False):
        tallies[index] = Tally.of(played, agents[index].playing)
        boundaries[index] = Boundaries.of(played.without_faults(), agent.encoder.actions)
    best = max(sorted(tallies), key=lambda index: (tallies[index].success_rate, -tallies[index].draws))
    rows = tuple(
        Row(
            **vars(tally),
            difference=tally.success_rate - tallies[best].success_rate,
            difference_interval=(0, 0) if index == best else tally.lead_over(tallies[best]),
            paired=tally.pairs_with(tallies[best]),
            boundaries=boundaries[index],
        )
        for index, tally in sorted(tallies.items())
    )
    return Sweep(rows, rows[best], world.id)
