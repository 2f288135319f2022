"""The lab's controls."""

from typing import Literal, NamedTuple, TypeAlias

from pydantic import Field

from surefoot.base.types import Settings
from surefoot.evaluation.drift import DriftLaw
from surefoot.tasks.showcase import BENCH, Knobs

COURSES, LONGEST = 200, 40
HORIZONS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 40)  # of a curve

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
    way: WayName = "mean"
    horizon: int = Field(12, ge=1, le=LONGEST)
    knobs: Knobs = Knobs()

    @property
    def law(self) -> DriftLaw:
        return DriftLaw(*BENCH.law(self.knobs))

    @property
    def budget(self) -> float:
        return self.law.budget(BENCH.room)
