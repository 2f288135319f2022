"""The Maze player's memory of open edges, and what it rules out."""

from collections.abc import Collection

from surefoot.tasks.games.grid import COMPASS, Cell, beyond

_HEADINGS = {name[0].upper(): heading for name, heading in COMPASS.items()}


class Trail:
    """Every open edge walked, as straight runs from a cell. In ` 1,1 E4 S2 3,1 S1`, a branch leaves 3,1."""

    def __init__(self) -> None:
        self._earlier, self._letter, self._run = "", "", 0
        self._end: Cell | None = None

    def extend(self, here: Cell, letter: str) -> None:
        if here != self._end or letter != self._letter:
            self._earlier = str(self) + ("" if here == self._end else f" {here[0]},{here[1]}")
            self._letter, self._run = letter, 0
        self._end, self._run = beyond(here, _HEADINGS[letter]), self._run + 1

    def __str__(self) -> str:
        return f"{self._earlier} {self._letter}{self._run}" if self._run else ""


def read_cell(text: str) -> Cell:
    x, y = text.split(",")
    return int(x), int(y)


def read_trail(text: str) -> list[Cell]:
    """The cells on a trail."""
    cells: list[Cell] = []
    for word in text.split():
        if word[0] in _HEADINGS:
            for _ in range(int(word[1:])):
                cells.append(beyond(cells[-1], _HEADINGS[word[0]]))
        else:
            cells.append(read_cell(word))
    return cells


def may_lead_to(goal: Cell, closed: Collection[Cell], last_room: int) -> set[Cell]:
    """The cells from which a corridor could reach the goal without crossing a closed cell or a pillar."""
    found, queue = {goal}, [goal]
    for cell in queue:
        for heading in COMPASS.values():
            x, y = following = beyond(cell, heading)
            inside = 0 < x <= last_room and 0 < y <= last_room and (x % 2 or y % 2)
            if inside and following not in found and following not in closed:
                found.add(following)
                queue.append(following)
    return found
