"""Judging a game model's probabilities: within each task, and then equally across tasks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from surefoot.analysis.balanced import Estimate, balanced_mean
from surefoot.base.types import Array
from surefoot.critics.scores import brier_scores, by_time_alone, calibration_error, log_losses
from surefoot.critics.settings import Baselines


@dataclass(frozen=True)
class Truth:
    """The real outcomes of N decisions. What is stated of them has shape (N,) or (seeds, N)."""

    outcomes: Array
    tasks: Array
    clusters: Array  # each decision's layout, which no two independent episodes share
    elapsed: Array

    def brier(self, stated: Array, less: Array | None = None) -> Estimate:
        """The Brier score, or its paired difference from that of `less`."""
        return self._mean(brier_scores, stated, less)

    def nll(self, stated: Array, less: Array | None = None) -> Estimate:
        return self._mean(log_losses, stated, less)

    def ece(self, stated: Array) -> float:
        tasks = [self.tasks == task for task in np.unique(self.tasks)]
        errors = [
            calibration_error(row[own], self.outcomes[own]) for row in np.atleast_2d(stated) for own in tasks
        ]
        return float(np.mean(errors))

    def constant(self, baselines: Mapping[str, Baselines]) -> Array:
        """What a constant for each task states. A task with no training outcomes gets a half."""
        return np.array([baselines[task].constant if task in baselines else 0.5 for task in self.tasks])

    def by_time(self, baselines: Mapping[str, Baselines]) -> Array:
        stated = np.full(len(self.outcomes), 0.5)
        for task, own in baselines.items():
            stated[self.tasks == task] = by_time_alone(own, self.elapsed[self.tasks == task])
        return stated

    def _mean(self, loss: Callable[[Array, Array], Array], stated: Array, less: Array | None) -> Estimate:
        losses = loss(stated, self.outcomes) - (0 if less is None else loss(less, self.outcomes))
        return balanced_mean(losses, self.tasks, self.clusters)
