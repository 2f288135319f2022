"""Keeping a control rate."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Pace:
    """Observations fall on a fixed grid of ticks, so that small delays do not add up.

    A command that misses its period is an overrun, and the grid starts again from it: lost time is never
    made up. Commands are always at least half a period apart.
    """

    def __init__(
        self,
        fps: float,
        clock: Callable[[], float] = time.perf_counter,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._period, self._clock, self._sleep = 1 / fps, clock, sleep
        self.start()

    def start(self) -> None:
        self._tick, self._sent = self._clock(), -math.inf
        self.steps, self.overruns, self.longest = 0, 0, 0.0  # the longest overrun, in seconds

    @contextmanager
    def step(self) -> Iterator[None]:
        """Send a command inside this block. It ends when the next observation is due."""
        self._wait(self._sent + self._period / 2)
        yield
        self._sent = self._clock()
        self._tick += self._period
        self.steps += 1
        if (late := self._sent - self._tick) > 0:
            self.overruns, self.longest = self.overruns + 1, max(self.longest, late)
            self._tick = self._sent + self._period
        self._wait(self._tick)

    def _wait(self, until: float) -> None:
        if (left := until - self._clock()) > 0:
            self._sleep(left)
