"""The task that `surefoot demo` plays: a gusty slalom, recorded from careful and careless operators."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot.base.types import Array
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import LINE, TOUCH, Operators
from surefoot.tasks.slalom.env import Conditions
from surefoot.tasks.teacher import Teacher


@dataclass(frozen=True)
class Showcase:
    title: str
    story: str
    env: str
    arguments: Mapping[str, Any]
    teacher: Teacher
    point: Callable[[Array], Array]  # observations -> (N, 2) what a drawing shows
    obstacles: tuple[tuple[float, float, float], ...]  # x, y, radius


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
    point=arm.cup,
    obstacles=tuple((x, LINE, TOUCH) for x in _POSTS.tolist()),
)
