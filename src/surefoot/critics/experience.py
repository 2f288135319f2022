"""What a forecaster has seen, and so the most that it may state.

    p = base · (the share of the successes still running that ended by the deadline)

`base` is the network's answer once that has beaten the plain rate on held-out episodes, and otherwise the
plain rate. Far from all that it has seen, or with less time than any success took, p is NaN: it is not known.
"""

import numpy as np
from pydantic import PositiveInt

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes
from surefoot.features.support import Support

_OVERRUN = 1.25  # times the longest episode, after which another is like none of them


class Experience(Settings):
    successes: tuple[PositiveInt, ...]  # the length of each, in order
    failures: tuple[PositiveInt, ...]
    support: Support | None = None
    skilled: bool = False  # whether the network has beaten the plain rate

    @classmethod
    def of(cls, episodes: Episodes) -> "Experience":
        won, lengths = episodes.succeeded, episodes.lengths
        return cls(successes=np.sort(lengths[won]).tolist(), failures=np.sort(lengths[~won]).tolist())

    @property
    def longest(self) -> int:
        return max(self.successes[-1:] + self.failures[-1:], default=0)

    def plain_rate(self, steps: Array) -> Array:
        """The success rate of the episodes that were still running at each step.

        One imagined episode keeps it from certainty: half a success at the start, and the overall rate once
        few are left.
        """
        steps = np.minimum(steps, self.longest - 1)
        won, count = _running(self.successes, steps), len(self.successes) + len(self.failures)
        running, overall = won + _running(self.failures, steps), (len(self.successes) + 0.5) / (count + 1)
        return np.asarray((won + overall + (0.5 - overall) * running / max(count, 1)) / (running + 1))

    def bounded(self, base: Array, observations: Array, steps: Array, deadlines: Array) -> Array:
        """What is stated at these decisions."""
        stated = np.where(steps >= _OVERRUN * self.longest, np.nan, base)
        if self.successes and deadlines.min() < self.successes[-1]:
            running, late = _running(self.successes, steps), _running(self.successes, deadlines)
            stated *= np.where(running > late, 1 - late / np.maximum(running, 1), np.where(late, np.nan, 1))
        if self.support:
            stated[self.support.distances(observations) > 1] = np.nan
        return stated


def _running(lengths: tuple[int, ...], steps: Array) -> Array:
    return len(lengths) - np.searchsorted(lengths, steps, "right")
