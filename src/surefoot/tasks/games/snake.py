"""Snake: eat a number of pieces of food without hitting a wall or the body."""

import math
from collections import deque
from typing import Any, Self

import numpy as np
from gymnasium.utils.seeding import np_random
from pydantic import Field, PositiveInt, model_validator

from surefoot.base.types import Array, Settings
from surefoot.tasks.games import grid
from surefoot.tasks.games.game import Game, Observation, View, best_of
from surefoot.tasks.games.grid import CENTRE, COMPASS, REACH, SIDE, Cell

_NAMES = {heading: name for name, heading in COMPASS.items()}
_MARGIN = REACH + 2  # a window is centred one cell beyond the head, which may have entered the wall
_LONG = 4  # a cell that stays blocked for this many moves looks like a wall
_EXITS = [CENTRE - SIDE, CENTRE - 1, CENTRE + 1]  # ahead, left and right in a window
_EXIT_WORDS = [
    " ".join(word for bit, word in enumerate(("ahead", "left", "right")) if blocked >> bit & 1) or "nowhere"
    for blocked in range(8)
]


class Rules(Settings):
    size: int = Field(8, ge=4, le=100)
    food: PositiveInt = 2  # pieces to eat
    deadline: PositiveInt = 96  # moves

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.food > self.size**2 - 3:
            raise ValueError(f"food: this board has room for {self.size**2 - 3} pieces (got {self.food})")
        return self


class Snake(Game):
    """Moves are turns. A row of facts is seen from the cell that the move enters, facing its way.

    It holds a window of how long each cell stays blocked, the food's bearings, and eight flags and counts.
    """

    task = "snake"
    moves = ("left", "right", "straight")
    fact_count = SIDE * SIDE + grid.BEARING_COUNT + 8

    def __init__(self, **rules: Any) -> None:
        self.rules = Rules.checked(**rules)
        super().__init__(self.rules.deadline)
        size = self.rules.size
        self.size, self._width = f"{size}x{size}", size + 2 * _MARGIN
        self._walls = np.pad(np.zeros((size, size), np.float32), _MARGIN, constant_values=1).ravel()
        self._windows = {heading: grid.window(heading, self._width) for heading in _NAMES}
        self._cells = [(x, y) for x in range(size) for y in range(size)]
        self._first_body = [(size // 2 - behind, size // 2) for behind in range(3)]

    def layout(self, seed: int) -> str:
        picture = np.zeros((self.rules.size, self.rules.size), np.int64)
        for order, cell in enumerate([*self._first_body, *self._draw_spots(np_random(seed)[0])]):
            picture[cell] = order + 1
        return f"snake-{grid.symmetric_key(picture)}"

    def start(self) -> None:
        self._body, self._heading, self._eaten = deque(self._first_body), COMPASS["east"], 0
        self._spots = self._draw_spots(self.np_random)
        self._food = self._spots[0]
        self._events: deque[str] = deque(maxlen=8)

    def play(self, move: str) -> bool | None:
        self._heading = self._turned(move)
        head = grid.beyond(self._body[0], self._heading)
        if head != self._food:
            self._body.pop()
        crashed = head in self._body or bool(self._walls[self._index(head)])
        self._body.appendleft(head)
        self._events.append(_NAMES[self._heading][0].upper() + "x" * crashed + "+" * (head == self._food))
        if crashed:
            return False
        if head == self._food:
            self._eaten += 1
            if self._eaten == self.rules.food:
                return True
            spot = self._spots[self._eaten]
            self._food = self._free_cell(list(self._body), self.np_random) if spot in self._body else spot
        return None

    def view(self) -> View:
        rules, body, food = self.rules, self._body, self._food
        state = (
            f"Snake {self.size}\n"
            f"Last: {' '.join(self._events) or 'none'}\n"
            f"Body: {' '.join([f'{x},{y}' for x, y in body])}\n"
            f"Heading {_NAMES[self._heading]}, food {food[0]},{food[1]}\n"
            f"Eaten {self._eaten} of {rules.food}"
        )
        blocked = self._walls.copy()
        for moves_to_leave, cell in enumerate(reversed(body)):
            blocked[self._index(cell)] = min(moves_to_leave / _LONG, 1)
        counts = [
            *(math.log(rules.size / 8), (rules.food - self._eaten) / 3, len(body) / 10),
            *(self.steps_left / 100, math.log1p(self.steps_left) / 5),
        ]
        descriptions, facts = [], []
        for move in self.moves:
            heading = self._turned(move)
            cell = grid.beyond(body[0], heading)
            window = blocked[self._index(cell) + self._windows[heading]].tolist()
            eats, occupied = cell == food, window[CENTRE] > 0
            # By the next move, one more cell of the tail has gone, unless this move eats.
            ahead, left, right = (window[exit] > (not eats) / _LONG for exit in _EXITS)
            content = "food" if eats else "free" if not occupied else "body" if cell in body else "wall"
            descriptions.append(
                f"{_NAMES[heading]}; then blocked {_EXIT_WORDS[ahead + 2 * left + 4 * right]}; "
                f"food {grid.offset_text(*grid.offset(body[0], heading, food))}; {content}"
            )
            bearings = grid.bearings(cell, heading, food, 0, rules.size - 1)
            facts.append([*window, *bearings, *counts, occupied, eats, (ahead + left + right) / 3])
        return View(state, descriptions, facts)

    def teach(self, observation: Observation) -> Array:
        return best_of([_promise(row) for row in observation["facts"].tolist()], observation)

    def _turned(self, move: str) -> Cell:
        dx, dy = self._heading
        return (dy, -dx) if move == "left" else (-dy, dx) if move == "right" else (dx, dy)

    def _index(self, cell: Cell) -> int:
        return (cell[1] + _MARGIN) * self._width + cell[0] + _MARGIN

    def _draw_spots(self, random: np.random.Generator) -> list[Cell]:
        """Where each piece falls. One that lands on the body is drawn again, among the free cells."""
        later = random.integers(len(self._cells), size=self.rules.food - 1)
        return [self._free_cell(self._first_body, random), *(self._cells[index] for index in later)]

    def _free_cell(self, body: list[Cell], random: np.random.Generator) -> Cell:
        while (cell := self._cells[random.integers(len(self._cells))]) in body:
            pass
        return cell


def _promise(row: list[float]) -> float:
    """Near the food, clear of the walls, and with few fatal exits, since exploration may take any of them."""
    *_, occupied, _eats, hemmed_in = row
    bearings, fatal_exits = row[SIDE * SIDE :][: grid.BEARING_COUNT], round(3 * hemmed_in)
    if occupied or fatal_exits == 3:
        return -1000 - occupied
    distance, clearance = round(10 * bearings[grid.DISTANCE]), round(10 * min(bearings[grid.ROOM_AHEAD :]))
    return 0.3 * min(clearance, 2) - distance - (2.5 if distance > 1 else 0.5) * fatal_exits
