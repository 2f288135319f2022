"""The slalom, from above."""

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episode
from surefoot.tasks.drawings.shapes import GREEN, INK, PALE, Drawing, Shape, box
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT, FINISH, LINE, TOUCH
from surefoot.tasks.slalom.env import Conditions

_FLIP = np.array([1, -1])


class SlalomDrawing(Drawing):
    bounds = (-0.54, -LINE - 0.16, 0.62, -LINE + 0.16)
    lens = 0.05
    path: Array

    def __init__(self, episode: Episode) -> None:
        self._joints, self.path = episode.observations, arm.cup(episode.observations) * _FLIP
        self._posts = Conditions.checked(**episode.origin.arguments if episode.origin else {}).post_xs

    def backdrop(self) -> list[Shape]:
        _, top, right, bottom = self.bounds
        posts = [
            Shape("band", [[x, -LINE]], colour, size)
            for x in self._posts
            for colour, size in ((PALE, 2 * TOUCH), ("#aab3c0", TOUCH / 2))
        ]
        return [box(FINISH, top, right, bottom, GREEN + "30"), *posts]

    def scene(self, step: int) -> list[Shape]:
        shoulder, cup = self._joints[step, 0], self.path[step]
        elbow = arm.LINK * np.array([np.cos(shoulder), -np.sin(shoulder)])
        return [
            Shape("band", np.array([[0, 0], elbow, cup]), INK + "1c", 0.007),
            Shape("band", [cup], INK + "a0", 0.01),
        ]

    def leads(self, step: int, chunks: Array) -> Array:
        travel = DT * np.pad(chunks, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
        return np.asarray(arm.cup(self._joints[step] + travel) * _FLIP)
