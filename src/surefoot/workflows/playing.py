"""Playing an agent to measure it: one setting, or several on paired seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from surefoot.analysis.statistics import Interval, difference, wilson
from surefoot.base.draws import episode_seeds
from surefoot.base.progress import bar
from surefoot.base.types import Array
from surefoot.control.agent import Agent
from surefoot.control.workers import collect
from surefoot.episodes.model import Episodes
from surefoot.workflows.inputs import AnyAgent, AnyEnvironment, as_agent, as_environment


@dataclass(frozen=True)
class Tally:
    """How one agent did."""

    executor: str
    horizon: int
    episodes: int
    successes: int
    success_rate: float
    interval: Interval
    score: float  # the mean of each episode's highest reward
    draws: float  # decisions an episode
    route_changes: float | None  # an episode, where routes are tagged
    succeeded: Array = field(repr=False, compare=False)

    @classmethod
    def of(cls, agent: Agent, played: Episodes) -> "Tally":
        routes = [episode.decisions.routes for episode in played if episode.decisions]
        successes = int(played.succeeded.sum())
        return cls(
            executor=agent.playing.executor,
            horizon=agent.playing.horizon,
            episodes=len(played),
            successes=successes,
            success_rate=successes / len(played),
            interval=wilson(successes, len(played)),
            score=float(
                np.mean([episode.rewards.max() for episode in played if episode.rewards is not None])
            ),
            draws=sum(map(len, routes)) / len(played),
            route_changes=sum(int(np.count_nonzero(np.diff(r))) for r in routes) / len(played)
            if routes[0][0] >= 0
            else None,
            succeeded=played.succeeded,
        )


@dataclass(frozen=True)
class Rollout(Tally):
    played: Episodes = field(repr=False, compare=False)


@dataclass(frozen=True)
class Row(Tally):
    difference: float  # from the best row's rate
    difference_interval: Interval


@dataclass(frozen=True)
class Sweep:
    rows: tuple[Row, ...]
    best: Row


def rollout(
    agent: AnyAgent,
    env: AnyEnvironment,
    episodes: int,
    *,
    horizon: int | None = None,
    executor: str | None = None,
    keep_candidates: bool = True,
    seed: int = 0,
    device: str = "cpu",
    workers: int | None = None,
) -> Rollout:
    """Play seeded episodes. These seeds are never the ones that `record` or `improve` play.

    Without `keep_candidates`, each decision keeps only the chunk that was played, which saves memory.
    """
    agent = as_agent(agent, device).but(horizon=horizon, executor=executor)
    played = collect(
        agent, as_environment(env), episode_seeds(seed, "rollout", episodes), workers, keep_candidates
    )
    return Rollout(**vars(Tally.of(agent, played)), played=played)


def sweep(
    agent: AnyAgent,
    env: AnyEnvironment,
    episodes: int,
    horizons: Sequence[int] = (),
    executors: Sequence[str] = (),
    *,
    seed: int = 0,
    device: str = "cpu",
    workers: int | None = None,
) -> Sweep:
    """Play every executor at every horizon on the seeds of `rollout`, and compare each with the best."""
    agent, env, seeds = as_agent(agent, device), as_environment(env), episode_seeds(seed, "rollout", episodes)
    settings = product(dict.fromkeys(executors) or [None], dict.fromkeys(horizons) or [None])
    agents = [agent.but(executor=executor, horizon=horizon) for executor, horizon in settings]
    tallies = []
    with bar("Sweeping", len(agents)) as advance:
        for each in agents:
            tallies.append(Tally.of(each, collect(each, env, seeds, workers, candidates=False)))
            advance(1)
    best = max(tallies, key=lambda tally: (tally.successes, -tally.draws))
    rows = tuple(
        Row(
            **vars(tally),
            difference=tally.success_rate - best.success_rate,
            difference_interval=(0, 0)
            if tally is best
            else difference(tally.succeeded, best.succeeded, paired=True),
        )
        for tally in tallies
    )
    return Sweep(rows, next(row for row, tally in zip(rows, tallies, strict=True) if tally is best))
