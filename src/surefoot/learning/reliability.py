"""The probabilities that a critic stated, beside what came true."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.base.statistics import Interval, clustered_mean, wilson
from surefoot.base.types import Array
from surefoot.episodes.model import GAMES, Episode, Outcome, Schema

_BINS = 10


@dataclass(frozen=True)
class Bin:
    """The decisions at which it stated much the same."""

    stated: float
    observed: float
    interval: Interval
    decisions: int


@dataclass(frozen=True, eq=False)
class Stated:
    """N decisions, episode after episode."""

    episodes: Sequence[Episode]
    probabilities: Array  # (N,)
    owners: Array  # (N,) the index of each one's episode
    steps: Array | None = None  # (N,) the frame of each, unless every frame is a decision
    threshold: float | None = None  # below which the alarm sounds
    schema: Schema = GAMES
    source: str = ""

    def through(self, index: int) -> tuple[Array, Array]:
        """The steps of one episode's decisions, and what was stated at each."""
        start, end = np.searchsorted(self.owners, [index, index + 1])
        steps = np.arange(end - start) if self.steps is None else self.steps[start:end].astype(int)
        return steps, self.probabilities[start:end]

    def reliability(self) -> list[Bin]:
        """Decisions of one episode share its outcome, so each interval counts episodes."""
        won = np.array([episode.outcome is Outcome.SUCCESS for episode in self.episodes], float)[self.owners]
        numbers, bins = np.minimum((self.probabilities * _BINS).astype(int), _BINS - 1), []
        for own in (numbers == number for number in np.unique(numbers)):
            owners, observed = np.unique(self.owners[own], return_inverse=True)[1], float(won[own].mean())
            count = int(owners.max()) + 1
            ends = [*wilson(round(observed * count), count), *(clustered_mean(won[own], owners) or ())]
            interval = min(observed, *ends), max(observed, *ends)
            bins.append(Bin(float(self.probabilities[own].mean()), observed, interval, int(own.sum())))
        return bins
