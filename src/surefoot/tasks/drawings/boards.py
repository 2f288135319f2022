"""Maze and Snake, drawn from the text that the player read."""

import re

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episode
from surefoot.tasks.drawings.shapes import GREEN, INK, PALE, RED, WHITE, Drawing, Shape, box
from surefoot.tasks.games.grid import COMPASS
from surefoot.tasks.games.maze import Maze
from surefoot.tasks.games.snake import Rules


class MazeDrawing(Drawing):
    """The whole maze, of which the player sees only a window."""

    def __init__(self, episode: Episode) -> None:
        assert episode.views is not None
        maze = Maze(**episode.case.arguments)
        self._passages, _, self._goal = maze.plan(episode.case.seed)
        self._cells = np.array([_cells(state, "At")[0] for state in episode.views.states])
        self._steps = np.array(list(COMPASS.values()))[episode.actions[:, 0].astype(int)]
        edge = max(map(max, self._passages)) + 1.5
        self.bounds = (-0.5, -0.5, edge, edge)

    def backdrop(self) -> list[Shape]:
        rooms = [
            (cell, near) for cell, nears in self._passages.items() if cell[0] * cell[1] % 2 for near in nears
        ]
        floor = [
            box(x - 0.5, y - 0.5, 2 * near[0] - x + 0.5, 2 * near[1] - y + 0.5, WHITE)
            for (x, y), near in rooms
            if near > (x, y)
        ]
        return [box(*self.bounds, "#98a3b3"), *floor, Shape("band", [self._goal], GREEN, 0.7)]

    def marks(self, start: int, end: int) -> list[Shape]:
        tried = zip(self._cells[start:end], self._cells[start:end] + self._steps[start:end], strict=True)
        return [
            Shape("band", [here, there], PALE, 0.4)
            if tuple(there) in self._passages
            else Shape("band", [(here + 2 * there) / 3], RED, 0.22)
            for here, there in tried
        ]

    def scene(self, step: int) -> list[Shape]:
        return [Shape("band", [self._cells[step]], INK, 0.55)]

    def leads(self, step: int, chunks: Array) -> Array:
        return _arrows(self._cells[step], np.array(list(COMPASS.values())))


class SnakeDrawing(Drawing):
    def __init__(self, episode: Episode) -> None:
        assert episode.views is not None
        self._states, self._size = episode.views.states, Rules.checked(**episode.case.arguments).size
        self.bounds = (-1, -1, self._size, self._size)

    def backdrop(self) -> list[Shape]:
        edges, end = np.arange(self._size + 1) - 0.5, self._size - 0.5
        lines = [[(at, -0.5), (at, end)] for at in edges] + [[(-0.5, at), (end, at)] for at in edges]
        board = [box(*self.bounds, "#98a3b3"), box(-0.5, -0.5, end, end, WHITE)]
        return board + [Shape("line", line, PALE) for line in lines]

    def scene(self, step: int) -> list[Shape]:
        body, food = _cells(self._states[step], "Body"), _cells(self._states[step], "Heading")
        return [
            Shape("band", food, GREEN, 0.6),
            Shape("band", body, "#66758a", 0.55),
            Shape("band", body[:1], INK, 0.65),
        ]

    def leads(self, step: int, chunks: Array) -> Array:
        head, neck = _cells(self._states[step], "Body")[:2]
        dx, dy = head - neck
        return _arrows(head, np.array([(dy, -dx), (-dy, dx), (dx, dy)]))  # left, right, straight


def _cells(state: str, start: str) -> Array:
    """The cells named in the line that starts so."""
    line = next(line for line in state.split("\n") if line.startswith(start))
    return np.array(re.findall(r"(\d+),(\d+)", line), int)


def _arrows(cell: Array, headings: Array) -> Array:
    return np.asarray(cell + headings[:, None] * np.array([[0], [1]]))
