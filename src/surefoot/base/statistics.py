"""95 % intervals for rates, their differences, and means over episodes."""

from math import hypot, sqrt

import numpy as np

from surefoot.base.types import Array

Interval = tuple[float, float]
_Z = 1.959964


def wilson(successes: float, trials: int) -> Interval:
    """Wilson's score interval."""
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return 0.0 if successes == 0 else centre - half, 1.0 if successes == trials else centre + half


def difference(
    first: Array, second: Array, paired: bool = False, trials: tuple[int, int] | None = None
) -> Interval:
    """For the rate of `first` less that of `second`, both Boolean (Newcombe's score method, 1998).

    `paired` says that entry i of both comes from the same seed, which narrows the interval. `trials` are
    how many entries of each are independent, if not all.
    """
    p, q = float(first.mean()), float(second.mean())
    trials = trials or (len(first), len(second))
    (p_low, p_high), (q_low, q_high) = (
        wilson(int(side.sum()) * count / len(side), count)
        for side, count in zip((first, second), trials, strict=True)
    )
    correlation = 0.0
    if paired and 0 < p < 1 and 0 < q < 1:
        covariance = float((first & second).mean()) - p * q
        if covariance > 0:  # a continuity correction, so that few disagreements never give a point
            covariance = max(covariance - 0.5 / min(trials), 0)
        correlation = covariance / sqrt(p * (1 - p) * q * (1 - q))

    def reach(a: float, b: float) -> float:
        return sqrt(max(hypot(a, b) ** 2 - 2 * correlation * a * b, 0))

    return p - q - reach(p - p_low, q_high - q), p - q + reach(p_high - p, q - q_low)


def clustered_mean(values: Array, owners: Array) -> Interval | None:
    """For the mean of values that come in independent groups, such as episodes. None for one group."""
    residuals = np.bincount(owners, values - values.mean())
    if len(residuals) < 2:
        return None
    error = sqrt(np.square(residuals).sum() * len(residuals) / (len(residuals) - 1)) / len(values)
    low, high = np.clip(values.mean() + np.array([-_Z, _Z]) * error, values.min(), values.max())
    return float(low), float(high)
