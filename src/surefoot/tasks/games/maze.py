"""Maze: reach the goal through a tree of corridors, seeing only a 5×5 window."""

import math
import re
from collections import deque
from typing import Any, Literal

import numpy as np
from gymnasium.utils.seeding import np_random
from pydantic import Field, PositiveInt

from surefoot.base.types import Array, Settings
from surefoot.tasks.games import grid
from surefoot.tasks.games.carving import Plan, carve, last_room, spread
from surefoot.tasks.games.game import Game, Observation, View, best_of
from surefoot.tasks.games.grid import CENTRE, COMPASS, REACH, SIDE, Cell
from surefoot.tasks.games.trail import Trail, may_lead_to, read_cell, read_trail

_WALL, _BUMPED, _OPEN, _WALKED, _GOAL, _PLAYER = b"#x.oG@"
_WORDS = {_WALL: "wall", _BUMPED: "wall", _OPEN: "open", _WALKED: "walked", _GOAL: "goal"}
_CHANNELS = np.array([[mark in kind for kind in (b"#x", b"o@", b"G")] for mark in range(128)], np.float32)
_WINDOW_COUNT = SIDE * SIDE * 3  # facts: whether each cell is a wall, walked, or the goal
_AHEAD, _BEHIND = CENTRE - SIDE, CENTRE + SIDE
_LATELY = 40  # cells


class Rules(Settings):
    size: int = Field(8, ge=5, le=200)
    style: Literal["tree", "corridor"] = "tree"
    deadline: PositiveInt = 32  # attempts


class Maze(Game):
    """A row of facts is the window turned to face the move, the goal's bearings, seven counts, and how
    far the way from the start has wound round the goal: in all, and lately.
    """

    task = "maze"
    moves = tuple(COMPASS)
    fact_count = _WINDOW_COUNT + grid.BEARING_COUNT + 9

    def __init__(self, **rules: Any) -> None:
        self.rules = Rules.checked(**rules)
        super().__init__(self.rules.deadline)
        self.size = f"{self.rules.size}x{self.rules.size}"
        self._width = self.rules.size + 2 * REACH
        self._windows = np.array([grid.window(heading, self._width) for heading in COMPASS.values()])

    def plan(self, seed: int) -> Plan:
        """The maze that a reset with this seed sets."""
        return self._carve(np_random(seed)[0])

    def layout(self, seed: int) -> str:
        plan, side = self.plan(seed), last_room(self.rules.size) + 2
        picture = np.zeros((side, side), np.uint8)
        picture[tuple(zip(*plan.passages, strict=True))] = 1
        picture[plan.start], picture[plan.goal] = 2, 3
        return f"maze-{grid.symmetric_key(picture)}"

    def start(self) -> None:
        passages, self._cell, self._goal = self._carve(self.np_random)
        self._marks = np.full(self._width**2, _WALL, np.uint8)
        self._marks[[self._index(cell) for cell in passages]] = _OPEN
        self._marks[self._index(self._goal)], self._marks[self._index(self._cell)] = _GOAL, _WALKED
        self._known: dict[Cell, list[Cell]] = {self._cell: []}
        self._untried, self._untried_count = {self._cell: set(COMPASS)}, len(COMPASS)
        self._events: deque[str] = deque(maxlen=8)
        self._trail, self._windings = Trail(), {self._cell: [0.0]}  # for a cell, those of the way to it

    def play(self, move: str) -> bool | None:
        here, heading = self._cell, COMPASS[move]
        there, letter = grid.beyond(here, heading), move[0].upper()
        self._untried[here].remove(move)
        self._untried_count -= 1
        if self._marks[self._index(there)] in (_WALL, _BUMPED):
            self._marks[self._index(there)] = _BUMPED
            self._events.append(f"{letter}x")
        else:  # in a tree, an untried open edge always leads to a new cell
            self._marks[self._index(there)], self._cell = _WALKED, there
            self._known[here].append(there)
            self._known[there] = [here]
            self._untried[there] = {name for name, way in COMPASS.items() if grid.beyond(there, way) != here}
            self._untried_count += 3
            self._events.append(letter)
            self._trail.extend(here, letter)
            earlier = self._windings[here][-_LATELY:]
            self._windings[there] = [*earlier, earlier[-1] + grid.swept(here, there, self._goal)]
        if self._cell == self._goal:
            return True
        if not self._untried[self._cell]:
            self._walk_back()
        return None

    def view(self) -> View:
        rules, cell, goal, untried = self.rules, self._cell, self._goal, self._untried[self._cell]
        windows = self._marks[self._index(cell) + self._windows]
        windows[:, CENTRE] = _PLAYER
        upright = " ".join(windows[self.moves.index("north")].tobytes().decode())
        picture = "\n".join(upright[row : row + 2 * SIDE - 1] for row in range(0, len(upright), 2 * SIDE))
        state = (
            f"Maze {self.size} {rules.style}\n"
            f"Trail:{self._trail}\n"
            f"Last: {' '.join(self._events) or 'none'}\n"
            f"Walked {len(self._known)}, untried {self._untried_count}\n"
            f"At {cell[0]},{cell[1]}, goal {goal[0]},{goal[1]}\n{picture}"
        )
        windings = self._windings[cell]
        counts = [
            *(math.log(rules.size / 8), rules.style == "corridor", len(untried) / 4),
            *(2 * len(self._known) / rules.size**2, self._untried_count / rules.size**2),
            *(2 * self.steps_left / rules.size**2, math.log1p(self.steps_left) / 5),
            *(windings[-1], windings[-1] - windings[0]),
        ]
        descriptions, numbers, edge = [], [], last_room(rules.size)
        for heading, mark in zip(COMPASS.values(), windows[:, _AHEAD].tolist(), strict=True):
            descriptions.append(f"goal {grid.offset_text(*grid.offset(cell, heading, goal))}; {_WORDS[mark]}")
            numbers.append(grid.bearings(cell, heading, goal, 1, edge) + counts)
        facts = np.concatenate([_CHANNELS[windows].reshape(len(COMPASS), -1), numbers], axis=1)
        return View(state, descriptions, facts, [move in untried for move in self.moves])

    def teach(self, observation: Observation) -> Array:
        """Never bump by choice. At a fork, leave out branches that are cut off from the goal.

        Of the rest, take the one with the most room ahead. Among corridors, what lies straight on is usually
        a dead end, except along the outer wall: there, turn off, and towards the goal.
        """
        facts = observation["facts"]
        is_open = (observation["offered"] == 1) & (facts[:, 3 * _AHEAD] == 0)
        if is_open.sum() < 2:
            return best_of(is_open, observation)
        bearings = facts[:, _WINDOW_COUNT:][:, : grid.BEARING_COUNT]
        merit = bearings[:, grid.ROOM_AHEAD]
        if observation["state"].partition("\n")[0].endswith("corridor"):
            straight, inside = facts[:, 3 * _BEHIND + 1], bearings[:, -2:].min(axis=1) > 0
            merit = np.sign(bearings[:, 0]) + straight * np.where(inside, -3, 0.1)
        promising = np.array(_promising(observation["state"]))
        return best_of(np.where(is_open, 100 * promising + merit, -100), observation)

    def _carve(self, random: np.random.Generator) -> Plan:
        return carve(self.rules.size, 0.88 if self.rules.style == "corridor" else 0, random)

    def _index(self, cell: Cell) -> int:
        return (cell[1] + REACH) * self._width + cell[0] + REACH

    def _walk_back(self) -> None:
        """Walk known edges to the nearest cell with something untried, as far as the deadline allows."""
        routes: dict[Cell, list[Cell]] = {}
        for cell, previous in spread(self._known, self._cell):
            routes[cell] = [*routes.get(previous, []), cell]
            if self._untried[cell]:
                break
        steps = min(len(routes[cell]) - 1, self.steps_left)
        self._cell, self.steps_left = routes[cell][steps], self.steps_left - steps
        self._events.append(f"back{steps}")


def _promising(state: str) -> list[bool]:
    """For each move, whether the state's text leaves a way from it to the goal."""
    title, trail, _, _, places, *rows, _ = state.split("\n")
    here, goal = map(read_cell, re.findall(r"\d+,\d+", places))
    closed = {here, *read_trail(trail.removeprefix("Trail:"))}
    for y, row in enumerate(rows, here[1] - REACH):
        closed.update((x, y) for x, mark in enumerate(row.split(), here[0] - REACH) if mark in "#x")
    region = may_lead_to(goal, closed, last_room(int(re.findall(r"\d+", title)[0])))
    return [grid.beyond(here, heading) in region for heading in COMPASS.values()]
