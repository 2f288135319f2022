"""Playing an agent to measure it: one setting, or several on paired seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from surefoot.analysis.boundaries import Boundaries
from surefoot.analysis.faults import Faults
from surefoot.analysis.repeats import Openings, repeats_note, trials
from surefoot.base.draws import episode_seeds
from surefoot.base.errors import SurefootError
from surefoot.base.statistics import Interval, difference, wilson
from surefoot.base.types import Array
from surefoot.control.agent import Agent
from surefoot.control.workers import Workers, collect, collect_each
from surefoot.episodes.model import Episodes
from surefoot.workflows.inputs import AnyAgent, AnyEnvironment, as_environment, ready_for


@dataclass(frozen=True)
class Tally(Faults):
    """How one agent did. An episode that was aborted, or broke off, counts neither for it nor against it.

    Episodes that repeat each other frame for frame count once in the interval.
    """

    executor: str
    horizon: int
    episodes: int
    aborted: int
    repeats: int  # of an earlier episode
    successes: int
    success_rate: float
    interval: Interval
    score: float  # the mean of each episode's highest reward
    draws: float  # decisions an episode
    route_changes: float | None  # an episode, where routes are tagged
    succeeded: Array = field(repr=False, compare=False)
    finished: Array = field(repr=False, compare=False)
    openings: Openings = field(repr=False, compare=False)

    @classmethod
    def of(cls, agent: Agent, played: Episodes) -> "Tally":
        finished = np.array([episode.outcome.known for episode in played])
        if not finished.any():
            played.without_faults()  # names the cause, if they all broke off
            raise SurefootError(f"All {len(played)} episodes were aborted, so there is no rate to give.")
        judged = [episode for episode in played if episode.outcome.known]
        routes = [episode.decisions.routes for episode in judged if episode.decisions]
        changes = sum(int(np.count_nonzero(np.diff(each))) for each in routes)
        successes, broken = int(played.succeeded.sum()), Faults.among(played)
        counted = trials(played)
        return cls(
            **vars(broken),
            executor=agent.playing.executor,
            horizon=agent.playing.horizon,
            episodes=len(played),
            aborted=len(played) - len(judged) - broken.faults,
            repeats=len(judged) - counted,
            successes=successes,
            success_rate=successes / len(judged),
            interval=wilson(successes * counted / len(judged), counted),
            score=float(
                np.mean([episode.rewards.max() for episode in judged if episode.rewards is not None])
            ),
            draws=sum(map(len, routes)) / len(judged),
            route_changes=changes / len(judged) if routes[0][0] >= 0 else None,
            succeeded=played.succeeded,
            finished=finished,
            openings=Openings.of(played),
        )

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
            f"{row.executor} at {row.horizon}: {note}"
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
    env: AnyEnvironment,
    episodes: int,
    *,
    horizon: int | None = None,
    executor: str | None = None,
    spread: float | None = None,
    delay: int | None = None,
    background: bool | None = None,
    keep_candidates: bool = True,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
) -> Rollout:
    """Play seeded episodes. These seeds are never the ones that `record` or `improve` play.

    Without `keep_candidates`, each decision keeps only the chunk that was played, which saves memory.
    """
    env, seeds = as_environment(env), episode_seeds(seed, "rollout", episodes)
    agent = ready_for(
        agent,
        env,
        device,
        horizon=horizon,
        executor=executor,
        spread=spread,
        delay=delay,
        background=background,
    )
    played = collect(agent, env, seeds, workers, keep_candidates)
    return Rollout(**vars(Tally.of(agent, played)), played=played, agent=agent)


def sweep(
    agent: AnyAgent,
    env: AnyEnvironment,
    episodes: int,
    horizons: Sequence[int] = (),
    executors: Sequence[str] = (),
    *,
    spread: float | None = None,
    delay: int | None = None,
    background: bool | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
) -> Sweep:
    """Play every executor at every horizon on the seeds of `rollout`, and compare each with the best."""
    env, seeds = as_environment(env), episode_seeds(seed, "rollout", episodes)
    agent = ready_for(agent, env, device, spread=spread)
    settings = product(dict.fromkeys(executors) or [None], dict.fromkeys(horizons) or [None])
    agents = [agent.but(executor=x, horizon=h, delay=delay, background=background) for x, h in settings]
    measured = {
        index: (
            Tally.of(agents[index], played),
            Boundaries.of(played.without_faults(), agent.encoder.actions),
        )
        for index, played in collect_each(agents, env, seeds, workers, candidates=False)
    }
    tallies, boundaries = zip(*(measured[index] for index in range(len(agents))), strict=True)
    best = max(tallies, key=lambda tally: (tally.success_rate, -tally.draws))
    rows = tuple(
        Row(
            **vars(tally),
            difference=tally.success_rate - best.success_rate,
            difference_interval=(0, 0) if tally is best else tally.lead_over(best),
            paired=tally.pairs_with(best),
            boundaries=own,
        )
        for tally, own in zip(tallies, boundaries, strict=True)
    )
    return Sweep(rows, next(row for row, tally in zip(rows, tallies, strict=True) if tally is best), env.id)
