"""The course, and the operators who drive it."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from surefoot.base.types import Array
from surefoot.tasks.slalom import arm

DT = 0.05  # seconds a step
LINE = 0.55  # the y of the posts
START, FINISH, END = -0.5, 0.58, 0.6  # the x of the start, of success, and of the path's end
TOUCH = 0.05  # the cup hits a post that is nearer than this
_AIM, _SPEED = 0.06, 0.15


def clearance(points: Array, posts: Array) -> Array:
    """The distance from each of (..., 2) points to the nearest post's centre."""
    return np.asarray(np.hypot(np.abs(points[..., :1] - posts).min(axis=-1), points[..., 1] - LINE))


@dataclass(frozen=True)
class Operators:
    """Each follows a wave around the posts. A positive swing, route A, passes above the first."""

    posts: Array
    swings: tuple[float, ...] = (0.1, -0.1)
    calm = MappingProxyType({"gust": 0.0})

    @property
    def routes(self) -> tuple[str, ...]:
        return tuple("A" if swing > 0 else "B" for swing in self.swings)

    def plan(self, observations: Array, operators: Array, length: int) -> Array:
        joints, swings, commands = observations.astype(np.float64), np.array(self.swings)[operators], []
        for _ in range(length):
            commands.append(self._command(joints, swings))
            joints = joints + DT * commands[-1]
        return np.stack(commands, axis=1, dtype=np.float32)

    def _command(self, joints: Array, swings: Array) -> Array:
        cup = arm.cup(joints)
        x = np.minimum(cup[:, 0] + _AIM, END)
        half_turns = [-0.5, *range(len(self.posts)), len(self.posts) - 0.5]
        wave = np.cos(np.pi * np.interp(x, [START, *self.posts, END], half_turns))
        aim = np.stack([x, LINE + swings * wave], axis=1) - cup
        speed = _SPEED * np.clip((END - cup[:, :1]) / _AIM + 0.1, 0, 1)
        return arm.joint_rates(
            joints, speed * aim / np.maximum(np.linalg.norm(aim, axis=1, keepdims=True), 1e-9)
        )
