"""Playing one setting of the lab, by the library's own loop, here or in a worker."""

from dataclasses import dataclass, replace
from functools import lru_cache

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError
from surefoot.base.statistics import Interval
from surefoot.episodes.model import Episodes, Outcome
from surefoot.evaluation.drift import measured_drift
from surefoot.evaluation.rollout import rollout
from surefoot.rollouts.environment import Environment
from surefoot.tasks.showcase import BENCH, Knobs
from surefoot.web.settings import COURSES, WAYS, Setting
from surefoot.workflows.fit import fit
from surefoot.workflows.record import record

_CRITIC_HORIZON = 8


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


@dataclass(frozen=True)
class Players:
    """The agents behind the ways to play. Every setting meets the same courses."""

    seed: int
    mean: Agent
    stored: Agent
    critic: Agent | None = None

    @classmethod
    def fitted(cls, seed: int) -> "Players":
        width = BENCH.bandwidth
        data = record(
            BENCH.env, BENCH.recordings, tags=True, dagger=BENCH.dagger, bandwidth=width, seed=seed, workers=1
        )
        mean, stored = (
            fit(data, plan=plan, bandwidth=width, route_tags=True, horizon=1, seed=seed)
            for plan in ("mean", "stored")
        )
        return cls(seed, mean, stored)

    def taught(self, budget: int) -> Agent:
        """The last agent that chose in `improve`, even if it gained nothing: the lab shows that too."""
        from surefoot.learning.improve import improve  # only the process that trains waits for PyTorch

        agent, env = self.mean.but(horizon=_CRITIC_HORIZON), _environment(BENCH.lesson)
        result = improve(agent, env, budget, horizon=_CRITIC_HORIZON, seed=self.seed, device="cpu", workers=1)
        if chose := [each.agent for each in result.rounds if each.agent.chooser]:
            return replace(chose[-1], forecaster=None)
        raise SurefootError(f"No critic was trained. {result.verdict}")

    def play(self, setting: Setting) -> tuple[Point, Episodes]:
        agent = {"stored": self.stored, "critic": self.critic}.get(setting.way, self.mean)
        plant, horizon = self.mean.encoder.actions.plant, setting.horizon
        assert agent is not None
        assert plant is not None
        result = rollout(
            agent,
            _environment(setting.knobs),
            COURSES,
            horizon=horizon,
            executor=WAYS[setting.way].executor,
            keep_candidates=False,
            seed=self.seed,
            workers=1,
        )
        played = result.played
        point = Point(
            horizon=horizon,
            success=result.success_rate,
            interval=result.interval,
            collisions=sum(episode.outcome is Outcome.FAILURE for episode in played),
            route_changes=result.route_changes or 0,
            draws=result.draws,
            drift=measured_drift(played, plant, horizon, BENCH.point)
            if played.lengths.max() > horizon
            else None,
        )
        return point, played

    def point(self, setting: Setting) -> Point:
        return self.play(setting)[0]


@lru_cache(4)
def _environment(knobs: Knobs) -> Environment:
    return Environment(BENCH.env, dict(knobs))
