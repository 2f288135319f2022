"""What Maze and Snake share. A cell is (x, y), with x to the east and y to the south."""

import hashlib
import math
from typing import TypeAlias

import numpy as np

from surefoot.base.types import Array

Cell: TypeAlias = tuple[int, int]

COMPASS: dict[str, Cell] = {"east": (1, 0), "north": (0, -1), "south": (0, 1), "west": (-1, 0)}
REACH = 2  # a window shows this many cells on each side of its centre
SIDE = 2 * REACH + 1
CENTRE = SIDE * SIDE // 2
DISTANCE, ROOM_AHEAD, BEARING_COUNT = 6, 7, 11  # two places among the bearings, and their number


def beyond(cell: Cell, heading: Cell) -> Cell:
    return cell[0] + heading[0], cell[1] + heading[1]


def window(heading: Cell, width: int) -> Array:
    """Offsets in a flat grid of this width to a window's cells, row by row, with the heading up."""
    ahead, right = np.mgrid[REACH : -REACH - 1 : -1, -REACH : REACH + 1].reshape(2, -1)
    dx, dy = heading
    return np.asarray((ahead * dy + right * dx) * width + ahead * dx - right * dy)


def offset(cell: Cell, heading: Cell, target: Cell) -> Cell:
    """How far a target is ahead and to the right."""
    x, y = target[0] - cell[0], target[1] - cell[1]
    return x * heading[0] + y * heading[1], y * heading[0] - x * heading[1]


def swept(before: Cell, after: Cell, centre: Cell) -> float:
    """The clockwise angle of a step, as seen from the centre, in whole turns."""
    ahead, right = offset(centre, (before[0] - centre[0], before[1] - centre[1]), after)
    return math.atan2(right, ahead) / math.tau


def offset_text(ahead: int, right: int) -> str:
    along = f"{ahead} ahead" if ahead > 0 else f"{-ahead} behind" if ahead else "level"
    across = f"{right} right" if right > 0 else f"{-right} left" if right else "in line"
    return f"{along}, {across}"


def bearings(cell: Cell, heading: Cell, target: Cell, low: int, high: int) -> list[float]:
    """Where the target is, and the edges of the square from `low` to `high`, in tens of cells.

    In order: the target ahead and right; their signs; their sizes; the sum of the sizes; and the room
    ahead, behind, to the right and to the left.
    """
    ahead, right = offset(cell, heading, target)
    (a, b), (c, d) = offset(cell, heading, (low, low)), offset(cell, heading, (high, high))
    front, back = (a, -c) if a > c else (c, -a)
    starboard, port = (b, -d) if b > d else (d, -b)
    return [
        *(ahead / 10, right / 10, (ahead > 0) - (ahead < 0), (right > 0) - (right < 0)),
        *(abs(ahead) / 10, abs(right) / 10, (abs(ahead) + abs(right)) / 10),
        *(front / 10, back / 10, starboard / 10, port / 10),
    ]


def symmetric_key(picture: Array) -> str:
    """A hash that is the same for all rotations and reflections of a square picture."""
    turns = (np.rot90(side, turn).tobytes() for side in (picture, picture.T) for turn in range(4))
    return hashlib.sha256(min(turns)).hexdigest()[:16]
