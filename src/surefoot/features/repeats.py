"""Columns of an observation that say nothing new, and so are no sign of what the actions do."""

import numpy as np
from scipy.spatial.distance import cdist

from surefoot.base.types import Array
from surefoot.episodes.model import Episodes

_MOST_FRAMES, _MOST_COMPARED, _MOST_COLUMNS = 100_000, 1_000, 256


def repeated_columns(episodes: Episodes) -> tuple[int, ...]:
    """Those that copy an earlier column, any column of the frame before, or the last action."""
    sample, size = episodes.sample(_MOST_FRAMES), len(episodes.schema.number_names)
    frames = np.flatnonzero(sample.steps > 0)
    frames = frames[:: len(frames) // _MOST_COMPARED + 1]
    if size > _MOST_COLUMNS or len(frames) < 10:
        return ()
    now, before = (sample.observations[rows, :size] for rows in (frames, frames - 1))
    copies = equal_columns(now, now)
    echoes = equal_columns(now, before) & ~copies  # a column that keeps still is no echo of itself
    commands = equal_columns(now, sample.actions[frames - 1])
    return tuple(np.flatnonzero(np.c_[np.tril(copies, -1), echoes, commands].any(axis=1)).tolist())


def equal_columns(first: Array, second: Array, tolerance: float = 1e-4) -> Array:
    """(F, S) whether they never differ by this share of the first's range. A constant equals nothing."""
    return np.asarray(cdist(first.T, second.T, "chebyshev") < tolerance * np.ptp(first, axis=0)[:, None])
