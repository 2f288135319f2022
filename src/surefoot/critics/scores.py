"""Judging stated probabilities against real outcomes."""

import numpy as np
from scipy.special import xlog1py, xlogy

from surefoot.base.statistics import clustered_mean
from surefoot.base.types import Array
from surefoot.critics.settings import Baselines

_STRETCHES = 20
_BINS = 10


def brier_scores(stated: Array | float, outcomes: Array) -> Array:
    """2·(p − y)² for each: 0 is perfect, and always saying a half scores 0.5."""
    return np.asarray(2 * (stated - outcomes) ** 2)


def beats(stated: Array | float, other: Array, outcomes: Array, owners: Array, by: float = 0) -> bool:
    """Whether its Brier score is lower, by so much, with 95 % confidence. Each episode is one trial."""
    gaps = clustered_mean(brier_scores(stated, outcomes) - brier_scores(other, outcomes), owners)
    return gaps is not None and gaps[1] < -by


def log_losses(stated: Array, outcomes: Array) -> Array:
    stated = np.clip(stated, 1e-7, 1 - 1e-7)
    return np.asarray(-xlogy(outcomes, stated) - xlog1py(1 - outcomes, -stated))


def calibration_error(stated: Array, outcomes: Array) -> float:
    """The mean gap between stated and observed success, over ten equal bins weighted by their counts."""
    bins = np.minimum((stated * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, stated - outcomes)).sum() / len(stated))


def fit_baselines(outcomes: Array, elapsed: Array, episodes: int) -> Baselines:
    """Success rates over decisions, each padded with one imagined episode so that none is certain.

    `elapsed` is the share of its episode's time that was spent at each decision.
    """
    per_episode = len(outcomes) / episodes
    constant = (outcomes.sum(dtype=np.float64) + per_episode / 2) / (len(outcomes) + per_episode)
    stretch, padding = _stretches(elapsed), per_episode / _STRETCHES
    successes, counts = (np.bincount(stretch, weights, _STRETCHES) for weights in (outcomes, None))
    return Baselines(
        constant=constant, by_time=((successes + padding * constant) / (counts + padding)).tolist()
    )


def by_time_alone(baselines: Baselines, elapsed: Array) -> Array:
    return np.asarray(np.array(baselines.by_time)[_stretches(elapsed)])


def _stretches(elapsed: Array) -> Array:
    return np.asarray(np.clip(elapsed * _STRETCHES, 0, _STRETCHES - 1), np.int64)
