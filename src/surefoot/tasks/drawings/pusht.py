"""PushT, from its state: the pusher, the block and the goal."""

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episode
from surefoot.tasks.drawings.shapes import BLUE, GREEN, PALE, WHITE, Drawing, Shape, box

_TEE = np.array([[-60, 0], [60, 0], [60, 30], [15, 30], [15, 120], [-15, 120], [-15, 30], [-60, 30]])
_GOAL, _PUSHER = (256, 256, np.pi / 4), 30


class PushTDrawing(Drawing):
    bounds = (0, 0, 512, 512)
    lens = 70

    def __init__(self, episode: Episode) -> None:
        self._states = episode.observations

    def backdrop(self) -> list[Shape]:
        return [box(*self.bounds, PALE), box(7, 7, 504, 504, WHITE), _tee(*_GOAL, GREEN + "50")]

    def scene(self, step: int) -> list[Shape]:
        x, y, angle = self._states[step, 2:]
        return [
            _tee(x, y, angle, "#66758ad0"),
            Shape("band", self._states[step, None, :2], BLUE + "40", _PUSHER),
        ]

    def leads(self, step: int, chunks: Array) -> Array:
        return np.concatenate([np.broadcast_to(self._states[step, :2], (len(chunks), 1, 2)), chunks], axis=1)


def _tee(x: float, y: float, angle: float, colour: str) -> Shape:
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return Shape("area", _TEE @ turn + np.array([x, y]), colour)
