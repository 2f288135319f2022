"""Making a maze, and finding the way through one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.tasks.games.grid import COMPASS, Cell, beyond


class Plan(NamedTuple):
    passages: dict[Cell, list[Cell]]  # each open cell's open neighbours
    start: Cell
    goal: Cell


def last_room(size: int) -> int:
    """The largest odd coordinate inside the outer wall."""
    return size - 3 + size % 2


def carve(size: int, straightness: float, random: np.random.Generator) -> Plan:
    """A depth-first backtracker that goes straight on, where it can, with this probability."""
    coordinates = range(1, last_room(size) + 1, 2)
    rooms = [(x, y) for x in coordinates for y in coordinates]
    first = rooms[random.integers(len(rooms))]
    uncarved, stack = set(rooms) - {first}, [(first, (0, 0))]
    passages: dict[Cell, list[Cell]] = {first: []}
    for persistence, choice in random.random((len(uncarved), 2)).tolist():
        while True:
            (x, y), heading = stack[-1]
            if ways := [(dx, dy) for dx, dy in COMPASS.values() if (x + 2 * dx, y + 2 * dy) in uncarved]:
                break
            stack.pop()
        if heading not in ways or persistence >= straightness:
            heading = ways[int(choice * len(ways))]
        door = beyond((x, y), heading)
        room = beyond(door, heading)
        passages[x, y].append(door)
        passages[door], passages[room] = [(x, y), room], [door]
        uncarved.remove(room)
        stack.append((room, heading))
    *_, (start, _) = spread(passages, list(passages)[random.integers(len(passages))])
    *_, (goal, _) = spread(passages, start)
    return Plan(passages, start, goal)


def spread(passages: Mapping[Cell, Sequence[Cell]], origin: Cell) -> Iterator[tuple[Cell, Cell]]:
    """Each cell of a tree, nearest to the origin first, with the cell before it on the way there."""
    queue = [(origin, origin)]
    for cell, previous in queue:
        yield cell, previous
        queue += [(following, cell) for following in passages[cell] if following != previous]
