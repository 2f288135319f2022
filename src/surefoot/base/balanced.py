"""Means in which tasks weigh equally, with 95 % intervals that respect clusters and training seeds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from surefoot.base.statistics import Interval, wilson
from surefoot.base.types import Array

FEWEST_SEEDS = 3  # fewer give a range, and no estimate of the noise of training


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: Interval | None  # None where a task has a single cluster
    by_seed: tuple[float, ...]

    @property
    def sign(self) -> int:
        """1 or −1 if the whole interval lies on that side of zero, and otherwise 0."""
        return 0 if self.interval is None else (self.interval[0] > 0) - (self.interval[1] < 0)


def task_weights(tasks: Array) -> Array:
    """(N,) weights that sum to 1, and to the same for each task."""
    _, index, counts = np.unique(tasks, return_inverse=True, return_counts=True)
    return np.asarray(1 / (counts[index] * len(counts)))


def balanced_mean(values: Array, tasks: Array, clusters: Array) -> Estimate:
    """The mean of (N,) or (seeds, N) values, within each task and then equally across tasks.

    Values of one cluster, such as an episode or a layout, may depend on each other. Each task adds its
    cluster-robust variance, and three seeds or more add theirs. Student's t has Satterthwaite's degrees of
    freedom. Noise that belongs to one seed on one case is counted in both, so the interval errs wide.
    """
    values, weights = np.atleast_2d(values).astype(float), task_weights(tasks)
    by_seed, pooled = values @ weights, values.mean(axis=0)
    estimate = Estimate(float(by_seed.mean()), None, tuple(by_seed.tolist()))
    parts = [(by_seed.var(ddof=1) / len(by_seed), len(by_seed) - 1)] if len(by_seed) >= FEWEST_SEEDS else []
    for task in np.unique(tasks):
        own = tasks == task
        members = np.unique(clusters[own], return_inverse=True)[1]
        sums = np.bincount(members, weights[own] * (pooled[own] - pooled[own].mean()))
        if len(sums) < 2:
            return estimate
        parts.append((np.square(sums).sum() * len(sums) / (len(sums) - 1), len(sums) - 1))
    variances, freedoms = np.array(parts).T
    reach = 0.0
    if (total := variances.sum()) > 1e-24:
        reach = float(stdtrit(total**2 / (variances**2 / freedoms).sum(), 0.975) * np.sqrt(total))
    return replace(estimate, interval=(estimate.mean - reach, estimate.mean + reach))


def balanced_rate(succeeded: Array, tasks: Array, clusters: Array) -> Estimate:
    """A success rate. Its interval stays between 0 and 1, and holds Wilson's, so it is never a point."""
    estimate, cases = balanced_mean(succeeded, tasks, clusters), _effective_cases(tasks)
    return _holding(estimate, wilson(round(estimate.mean * cases), cases), least=0)


def balanced_lead(first: Array, second: Array, tasks: Array, clusters: Array) -> Estimate:
    """A paired difference of success rates. Where no case disagrees, the rule of three gives its reach."""
    estimate = balanced_mean(first.astype(float) - second, tasks, clusters)
    reach = 3 / _effective_cases(tasks)
    return _holding(estimate, (estimate.mean - reach, estimate.mean + reach), least=-1)


def _effective_cases(tasks: Array) -> int:
    return round(1 / float(np.square(task_weights(tasks)).sum()))


def _holding(estimate: Estimate, inner: Interval, least: float) -> Estimate:
    if estimate.interval is None:
        return estimate
    low, high = min(estimate.interval[0], inner[0]), max(estimate.interval[1], inner[1])
    return replace(estimate, interval=(max(low, least), min(high, 1.0)))
