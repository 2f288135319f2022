"""Choosing the kernel's widths: those at which other episodes best predict where a frame's plan leads.

The measure is the energy score E|X − y| − E|X − X′|/2 (Gneiting and Raftery, 2007), with X and X′ drawn
from the neighbours by weight. It is a proper score, so it rewards keeping both sides of a fork.
"""

import numpy as np
from scipy.spatial.distance import cdist

from surefoot.base.types import Array

REACH = 3.0  # bandwidths; a frame farther away weighs nothing
NEIGHBOURS = 64
_QUERIES, _REFERENCES = 400, 20_000
_MOST_TUNED_AXES = 8


def choose_widths(
    places: Array, cameras: Array, destinations: Array, owners: Array, rng: np.random.Generator
) -> Array:
    """(P,) the kernel's standard deviation along each axis. An axis that never varies gets infinity.

    `cameras` numbers each axis by its camera, or is 0. Each camera starts with as much say as the state.
    """
    queries, references = (rng.permutation(len(places))[:count] for count in (_QUERIES, _REFERENCES))
    if owners[-1] == 0:  # a single episode is held out from itself in short stretches
        owners = np.arange(len(owners)) // 10
    own = owners[queries, None] == owners[references]

    def best(scales: Array) -> tuple[float, Array]:
        squares = cdist(places[queries] / scales, places[references] / scales, "sqeuclidean")
        squares[own] = 1e30
        kept = min(NEIGHBOURS, len(references))
        near = np.argpartition(squares, kept - 1, axis=1)[:, :kept]
        squares, drawn = np.take_along_axis(squares, near, axis=1), destinations[references[near]]
        misses = np.linalg.norm(drawn - destinations[queries, None], axis=2)
        apart = np.array([cdist(row, row) for row in drawn])
        farthest = squares.max(axis=1, initial=0, where=squares < 1e30)
        # The widest kernel that so few neighbours can speak for.
        widest = np.sqrt(np.median(farthest[farthest > 0].tolist() or [1e-4])) / 1.5
        widths = widest * 2 ** -np.arange(0, 4.5, 0.5)
        scores = [_energy(squares / width**2, misses, apart) for width in widths]
        return min(scores), scales * widths[np.argmin(scores)]

    varies = np.ptp(places, axis=0) > 0
    sizes = np.sqrt(np.bincount(cameras)[cameras]) if cameras.any() else 1
    score, widths = best(np.where(varies, sizes * places.std(axis=0, dtype=np.float64), np.inf))
    groups = cameras if cameras.any() else np.arange(len(widths))
    tuned = np.unique(groups[varies])
    for group in tuned if 1 < len(tuned) <= _MOST_TUNED_AXES else ():
        for factor in (0.5, 2.0):
            trial = best(widths * np.where(groups == group, factor, 1))
            if trial[0] < 0.99 * score:
                score, widths = trial
                break
    return widths


def _energy(squares: Array, misses: Array, apart: Array) -> float:
    within = (squares < REACH**2) | (squares == squares.min(axis=1, keepdims=True))
    weights = within * np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    spread = (weights[:, None] @ apart)[:, 0]
    return float((weights * (misses - spread / 2)).sum(axis=1).mean())
