"""The few shapes that a task is drawn with. A page's canvas and a video's frames both paint them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from surefoot.base.types import Array

# Blue and orange stay apart for colour-blind readers. Two more hex digits give any of them an opacity.
BLUE, ORANGE, GREEN, RED, AMBER = "#1769c2", "#e2711d", "#1a9468", "#cc2f3b", "#e9a820"
INK, GREY, PALE, WHITE = "#17212f", "#7a8595", "#dde2ea", "#ffffff"

Bounds: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom: y grows downwards


@dataclass(frozen=True)
class Shape:
    """A band is a line whose `size` is in the drawing's units, so one of a single point is a disc."""

    kind: Literal["line", "band", "area", "cross", "text"]
    points: ArrayLike  # (N, 2)
    colour: str
    size: float = 1  # a width, or a text's height; in pixels, but for a band
    text: str = ""


class Drawing:
    """How one episode looks."""

    bounds: Bounds
    path: Array | None = None  # (T, 2) of the thing that moves
    lens: float | None = None  # the side of a close view of the candidates, where they are too small to see
    elastic = False  # whether it may be stretched, at a row of text for each unit of height

    def backdrop(self) -> list[Shape]:
        """What never changes."""
        return []

    def scene(self, step: int) -> list[Shape]:
        """What is there at this step."""
        return []

    def marks(self, start: int, end: int) -> list[Shape]:
        """What the steps between these two leave behind."""
        return [] if self.path is None else [Shape("line", self.path[start : end + 1], GREY, 1.5)]

    def leads(self, step: int, chunks: Array) -> Array | None:
        """(K, N, 2) where each of the (K, H, A) candidates leads, if that can be shown."""
        return None


def box(left: float, top: float, right: float, bottom: float, colour: str) -> Shape:
    return Shape("area", np.array([[left, top], [right, top], [right, bottom], [left, bottom]]), colour)
