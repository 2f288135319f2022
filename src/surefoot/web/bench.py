"""What the lab measures: rollouts of the bench's agents, by the library's own loop."""

import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import Field

from surefoot.analysis.drift import DriftLaw, measured_drift
from surefoot.analysis.forks import Windows, forked, probe
from surefoot.analysis.statistics import Interval
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Settings
from surefoot.control.agent import Agent
from surefoot.control.environment import Environment
from surefoot.episodes.model import Episodes, Outcome
from surefoot.tasks.showcase import BENCH, Knobs
from surefoot.workflows.fitting import fit
from surefoot.workflows.playing import Rollout, rollout
from surefoot.workflows.recording import record

COURSES, LONGEST = 200, 40
HORIZONS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 40)
CRITIC_BUDGET = 600  # episodes
_CRITIC_HORIZON, _PROBES = 8, 40

WayName: TypeAlias = Literal["mean", "stored", "ensemble", "held", "tracked", "adaptive", "critic"]


class Way(NamedTuple):
    title: str
    says: str
    executor: str = "commit"
    blind: bool = True  # whether a chunk is played with no look, so that the drift budget binds


WAYS: dict[WayName, Way] = {
    "mean": Way("The route's mean plan", "Draws a route, and plays the mean of its plans for H steps."),
    "stored": Way("One stored plan", "Draws one recorded frame, and plays its plan for H steps."),
    "ensemble": Way(
        "The ensemble",
        "Draws at every step, and averages the last H plans, even across routes.",
        "ensemble",
        False,
    ),
    "held": Way(
        "The held route", "Keeps to the route drawn first, and reads its plan every H steps.", "hold"
    ),
    "tracked": Way("Tracked", "Draws every H steps, and steers to the plan at every step.", "track", False),
    "adaptive": Way(
        "Adaptive", "Commits for up to H steps at a fork, and looks again early elsewhere.", "adaptive", False
    ),
    "critic": Way(
        "Chosen by the critic", "Varies its chunks, and plays the likeliest to succeed for H steps."
    ),
}


class Setting(Settings):
    """The lab's controls."""

    way: WayName = "mean"
    horizon: int = Field(12, ge=1, le=LONGEST)
    knobs: Knobs = Knobs()

    @property
    def law(self) -> DriftLaw:
        return DriftLaw(*BENCH.law(self.knobs))

    @property
    def budget(self) -> float:
        return self.law.budget(BENCH.room)


@dataclass(frozen=True)
class Point:
    """What one setting gave."""

    horizon: int
    success: float
    interval: Interval
    collisions: int
    route_changes: float
    draws: float
    drift: float | None  # None if no course outlasted a chunk


class Bench:
    """Each setting plays the same courses. The critic is trained in another process, once it is asked for."""

    def __init__(self, seed: int = 0, critic_budget: int = CRITIC_BUDGET) -> None:
        self._seed, self._critic_budget = seed, critic_budget
        data = record(
            BENCH.env,
            BENCH.recordings,
            tags=True,
            dagger=BENCH.dagger,
            bandwidth=BENCH.bandwidth,
            seed=seed,
            workers=1,
        )
        self._mean, self._stored = (
            fit(data, plan=plan, bandwidth=BENCH.bandwidth, route_tags=True, horizon=1, seed=seed)
            for plan in ("mean", "stored")
        )
        self.window = float(Windows.where(self.at_fork(BENCH.routes), BENCH.routes).lengths.mean())
        self._trainer = ProcessPoolExecutor(1)
        self._critic: Future[Agent] | None = None
        self.play, self.point = lru_cache(4)(self._play), lru_cache(4096)(self._point)

    def ready(self, way: WayName) -> bool:
        """Whether this way can be played yet."""
        if way != "critic":
            return True
        self._critic = self._critic or self._trainer.submit(
            _with_critic, self._mean, self._critic_budget, self._seed
        )
        return self._critic.done()

    def curve(self, setting: Setting, seconds: float = np.inf) -> list[Point]:
        """A point for each of the horizons, or for as many as are known once these seconds are spent."""
        points, end = [], time.perf_counter() + seconds
        for horizon in HORIZONS:
            points.append(self.point(setting.but(horizon=horizon)))
            if time.perf_counter() > end:
                break
        return points

    def at_fork(self, episodes: Episodes) -> Array:
        proposal = probe(self._mean.proposer, episodes, _PROBES, 1)
        return forked(proposal, self._mean.encoder.actions, episodes.observations)

    def close(self) -> None:
        self._trainer.shutdown(kill_workers=True)

    def _play(self, setting: Setting) -> Rollout:
        agent = self._stored if setting.way == "stored" else self._mean
        if setting.way == "critic":
            self.ready("critic")
            assert self._critic is not None
            agent = self._critic.result()
        return rollout(
            agent,
            _environment(setting.knobs),
            COURSES,
            horizon=setting.horizon,
            executor=WAYS[setting.way].executor,
            keep_candidates=False,
            seed=self._seed,
            workers=1,
        )

    def _point(self, setting: Setting) -> Point:
        result, plant = self.play(setting), self._mean.encoder.actions.plant
        assert plant is not None
        outlasted = result.played.lengths.max() > setting.horizon
        return Point(
            horizon=setting.horizon,
            success=result.success_rate,
            interval=result.interval,
            collisions=sum(episode.outcome is Outcome.FAILURE for episode in result.played),
            route_changes=result.route_changes or 0,
            draws=result.draws,
            drift=measured_drift(result.played, plant, setting.horizon, BENCH.point) if outlasted else None,
        )


@lru_cache(4)
def _environment(knobs: Knobs) -> Environment:
    return Environment(BENCH.env, dict(knobs))


def _with_critic(agent: Agent, budget: int, seed: int) -> Agent:
    """The last agent that chose, even if it gained nothing: the lab shows that too."""
    from surefoot.workflows.improving import improve  # only this process waits for PyTorch

    result = improve(
        agent.but(horizon=_CRITIC_HORIZON),
        _environment(BENCH.lesson),
        budget,
        seed=seed,
        device="cpu",
        workers=1,
    )
    chose = [each.agent for each in result.rounds if each.agent.chooser]
    if not chose:
        raise SurefootError(f"No critic was trained. {result.verdict}")
    return replace(chose[-1], forecaster=None)
