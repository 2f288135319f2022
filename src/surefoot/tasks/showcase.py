"""The tasks that `surefoot demo` and `surefoot lab` play: both are the slalom."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT, Operators
from surefoot.tasks.slalom.env import Conditions
from surefoot.tasks.slalom.measures import Geometry, clean_routes
from surefoot.tasks.teacher import Teacher


@dataclass(frozen=True)
class Showcase:
    title: str
    story: str
    env: str
    arguments: Mapping[str, Any]
    teacher: Teacher


_POSTS = Conditions().post_xs
SHOWCASE = Showcase(
    title="A gusty slalom",
    story=(
        "A two-link arm carries a cup past five posts, on either side of the first, in a strong gust. "
        "Half of the recordings come from careless operators, who pass too close, and none is labelled."
    ),
    env="surefoot/Slalom-v0",
    arguments={"gust": 0.08},
    teacher=Operators(_POSTS, swings=(0.1, -0.1, 0.08, -0.08)),
)


class Knobs(Settings):
    """The arguments of the environment that the lab has a slider for."""

    gust: float = Field(0.05, ge=0, le=0.15, description="Noise on each joint, in rad/s")
    gain: float = Field(1.0, ge=0.7, le=1.2, description="The share of a command that the arm carries out")


class Bench:
    """What `surefoot lab` plays. Its lengths are in centimetres."""

    env = "surefoot/Slalom-v0"
    story = "A two-link arm carries a cup past five posts, by route A or route B."
    recordings, dagger, bandwidth = 80, 4, 0.02
    lesson = Knobs(gust=0.08)  # in which its critic learns

    @cached_property
    def routes(self) -> Episodes:
        """Each route with no gust."""
        return clean_routes(Operators(_POSTS))

    @cached_property
    def room(self) -> float:
        return 100 * self._geometry.room

    def law(self, knobs: Knobs) -> tuple[float, float, float]:
        """The drift law's noise, gain and travel."""
        return 100 * self._geometry.leverage * knobs.gust * DT, knobs.gain, 100 * self._geometry.travel

    def point(self, observations: Array) -> Array:
        return 100 * arm.cup(observations)

    @cached_property
    def _geometry(self) -> Geometry:
        return Geometry.of(Operators(_POSTS))


BENCH = Bench()
