"""Telling an observation that cannot be this robot's from one that is only new, and naming the cause.

An episode's first observation gets every check. A later one is checked only if it leaps, and only for what no
accident could explain, since an episode that goes badly is a failure and not a fault.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from surefoot.agents.guard import Guard, magnitudes
from surefoot.agents.matching import Sizes
from surefoot.base.types import Array
from surefoot.episodes.names import are_named, joint, listed

_JOINT_REACH, _REACH = 3, 15  # times the largest recorded value: of the joints, and of any column
_SMALL = 5  # times less than any recorded frame
_MOST_KEYS, _MOST_COLUMNS = 5, 500  # whose orders are tried
_UNITS = {
    180 / np.pi: "radians, where the recordings have degrees",
    np.pi / 180: "degrees, where the recordings have radians",
    1000: "metres, where the recordings have millimetres",
    1 / 1000: "millimetres, where the recordings have metres",
}


class Screen:
    def __init__(self, guard: Guard, names: Sequence[str]) -> None:
        self._guard, self._columns = guard, np.array(guard.columns)
        self._names = [names[column] for column in guard.columns]
        self._low, self._high = np.array(guard.low), np.array(guard.high)
        self._sizes = np.maximum(np.abs(self._low), np.abs(self._high))
        self._posed = np.isin(self._columns, [each.column for each in guard.joints])
        largest = self._sizes.max(initial=0, where=self._posed)
        half_turn = 181 if largest > 2 * np.pi else 3.2
        self._reach = np.where(
            self._posed, max(_JOINT_REACH * largest, half_turn), _REACH * self._sizes.max() or np.inf
        )
        # A column's step needs no check if it is under the first, or lands between the others.
        self.leaps = np.full((3, len(names)), np.inf, np.float32)
        self.leaps[0, self._columns] = np.maximum(self._sizes / 4, 1e-3 * self._sizes.max())
        self.leaps[1], self.leaps[2, self._columns] = max(guard.least) / _SMALL, self._reach

    def faults(self, observations: Array, previous: Array | None, keys: Sizes = ()) -> dict[int, str]:
        """Why each row that is refused cannot be this robot's. `keys` were laid end to end to make them."""
        values, found = observations[:, self._columns].astype(float), dict[int, str]()
        beyond = np.abs(values) > self._reach
        before = None if previous is None else previous[:, self._columns]
        if before is not None:  # an object may fall for ever
            beyond &= self._posed | (np.abs(values - before) > self._reach)
        shrunk = self._shrunk(values, before)
        for rows, explain in (beyond.any(axis=1), self._too_large), (shrunk, self._too_small):
            found = {row: explain(values[row]) for row in np.flatnonzero(rows).tolist()} | found
        if previous is None:
            found = dict(self._misplaced(values, keys)) | found
        return found

    def _shrunk(self, values: Array, before: Array | None) -> Array:
        """Whether all the numbers, or all the joints, are far smaller than was recorded and than before."""
        usual = np.array(self._guard.least)
        usual = usual if before is None else np.minimum(usual, self._magnitudes(before))
        # One or two numbers may pass near zero by chance, but not reach it.
        factors = np.where([len(self._posed) > 2, self._posed.sum() > 2], _SMALL, 1e9)
        return np.asarray((self._magnitudes(values) * factors < usual).any(axis=1))

    def _magnitudes(self, values: Array) -> Array:
        return magnitudes(values, values[:, self._posed])

    def _too_large(self, values: Array) -> str:
        beyond = np.abs(values) > self._reach
        ticks = 2 * beyond.sum() > self._posed.sum() and (values == np.rint(values))[beyond].all()
        cause = "encoder ticks, from a robot that is not calibrated" if ticks else "in other units"
        if beyond.sum() == 1:
            return self._about(values, beyond.argmax(), "Its sensor has probably failed: check it.")
        cause = cause if ticks else self._units(values) or cause
        column = np.argmax(np.abs(values) / self._reach)
        return self._about(values, column, f"The numbers are probably {cause}. Convert them.")

    def _too_small(self, values: Array) -> str:
        column = self._excess(values).argmax()
        if not values.any() or (self._posed.any() and not values[self._posed].any()):
            return self._about(values, column, "All are zero, so the sensors are probably not being read.")
        cause = self._units(values) or "in other units, or normalised"
        return self._about(values, column, f"All are too small: probably {cause}. Convert them.")

    def _units(self, values: Array) -> str | None:
        """Those that would make the numbers as large as the recorded ones."""
        recorded, given = self._magnitudes(np.array([self._sizes, values]))[:, int(self._posed.any())]
        ratio = recorded / max(given, 1e-30)
        return next((said for factor, said in _UNITS.items() if 0.5 < ratio / factor < 4), None)

    def _misplaced(self, values: Array, keys: Sizes) -> Iterator[tuple[int, str]]:
        """The rows whose numbers are in another order, or another robot's."""
        slack = 1 + 4 / self._guard.episodes if self._guard.episodes else 1  # few episodes show little range
        excess, count = self._excess(values) / slack, len(self._low)
        # A parked arm has many joints outside their range, so those count for half.
        alien = (excess > 1) @ np.where(self._posed, 0.5, 1) > max(count // 3, 1)
        margin, share = (0.25, 3) if are_named(self._names) else (0.1, 4)
        astray, worst = (excess > margin).sum(axis=1) > max(count // share, 2), excess.argmax(axis=1)
        for row in np.flatnonzero(alien | astray).tolist():
            if alien[row] or self._fit_in_some_order(values[row]):
                cause = (
                    "So are many others: the columns are probably in another order than the recordings', or "
                    "this is another robot. If not, move it nearer to where the recordings start."
                )
                yield row, self._about(values[row], worst[row], cause)
        if support := self._guard.support:
            distances = support.distances(values)
            for row in np.flatnonzero(distances > slack / 2).tolist():
                orders = dict(self._orders(keys))
                others = support.distances(values[row, np.array(list(orders.values()))])
                if distances[row] > 2.5 * others.min():
                    yield row, self._about(values[row], worst[row], list(orders)[others.argmin()])

    def _excess(self, values: Array) -> Array:
        """How far each lies outside its recorded range: in widths of that, unless it is narrow."""
        widths = np.maximum(self._high - self._low, self._sizes / 2) + 1e-3 * self._sizes.max() + 1e-30
        return np.asarray(np.maximum(self._low - values, values - self._high) / widths)

    def _fit_in_some_order(self, values: Array) -> bool:
        if len(values) > _MOST_COLUMNS:
            return False
        slack = 0.1 * (self._high - self._low)
        misfits = (values[:, None] < self._low - slack) | (values[:, None] > self._high + slack)
        return not misfits[linear_sum_assignment(misfits)].any()

    def _orders(self, keys: Sizes) -> Iterator[tuple[str, Array]]:
        """The usual mistakes, each with the places from which it would be undone."""
        places, fix = np.arange(len(self._names)), f"Give them as recorded, from {self._names[0]} on."
        yield f"The numbers fit the recordings in reverse order. {fix}", places[::-1]
        swapped = np.roll(places, len(places) // 2)
        yield f"The numbers fit the recordings with their halves swapped. {fix}", swapped
        if are_named(self._names):
            alphabetical = np.argsort([joint(name) for name in self._names]).argsort()
            yield f"The numbers are probably in alphabetical order. {fix}", alphabetical
        if sum(size for _, size in keys) == len(places):
            sizes, own = dict(sorted(keys)), [key for key, _ in keys]
            parts = dict(zip(sizes, np.split(places, np.cumsum([*sizes.values()])[:-1]), strict=True))
            for order in permutations(own) if len(keys) <= _MOST_KEYS else [own]:
                said = (
                    "The recordings do not name their columns, so the keys are taken in alphabetical order, "
                    f"but they fit in the order {listed(order)}. Record each key "
                    "under its own name, or give one vector in that order."
                )
                yield said, np.concatenate([parts[key] for key in order])

    def _about(self, values: Array, column: int | np.integer, cause: str) -> str:
        return (
            f"the observation cannot be this robot's, so nothing was sent: {self._names[column]} is "
            f"{values[column] + 0:.4g}, and was recorded from {self._low[column]:.4g} to "
            f"{self._high[column]:.4g}. {cause}"
        )
