"""Goals: what the observation comes to when a task is done, found from how the episodes end.

Success often turns on a few millimetres, which a network cannot see at the scale of the whole workspace. So
the offset from the goal is also given magnified. And any recording is a perfect demonstration of reaching the
places that it did reach, which `in_hindsight` turns into more lessons (Andrychowicz et al., 2017).
"""

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.features.features import Feature, compute, wrap

_FEWEST_EPISODES, _MOST_EPISODES = 8, 500
_MOST_COLUMNS = 128  # beyond these, pairs of columns are not tried
_MOST_GOALS = 12
_NARROWING = 0.15  # the spread at the end, as a share of the distance at the start
_LENSES = 6.0, 1.2  # the widths of the magnified views, in spreads at the end


def find_goal(episodes: Episodes, angles: tuple[int, ...], own: tuple[int, ...]) -> tuple[Feature, ...]:
    """Features for each column, or difference of two, that starts far from where it always ends.

    The robot's `own` columns have no fixed goal: where an arm comes to rest says little about its task.
    """
    done = [episode for episode in episodes if len(episode) and not episode.outcome.failed][:_MOST_EPISODES]
    if len(done) < _FEWEST_EPISODES:
        return ()
    size = len(episodes.schema.number_names)
    ends = np.array([e.observations[[0, len(e) // 2, -1], :size] for e in done], float).swapaxes(0, 1)
    is_angle, free = np.isin(np.arange(size), angles), np.ones(size, bool)
    features: list[Feature] = []

    def add(columns: Array, others: Array | None = None) -> None:
        values = ends[..., columns] - (0 if others is None else ends[..., others])
        point, spread, distance = _arrivals(values, is_angle[columns])
        for i in np.argsort(spread / np.maximum(distance, 1e-30), kind="stable"):
            used = [columns[i]] if others is None else [columns[i], others[i]]
            if spread[i] < _NARROWING * distance[i] and free[used].all():
                free[used] = False
                offset = Feature(columns=used[:1], minus=used[1:], point=[point[i]], angle=is_angle[used[0]])
                fine = max(spread[i], distance[i] / 50)
                features.extend([offset, *(offset.but(squash=lens * fine) for lens in _LENSES)])

    add(np.setdiff1d(np.arange(size), own))
    if size <= _MOST_COLUMNS:
        varies = _arrivals(ends, is_angle)[1]
        pairs = np.array(np.triu_indices(size, 1))
        together = _arrivals(ends[..., pairs[0]] - ends[..., pairs[1]], is_angle[pairs[0]])[1]
        add(*pairs[:, (together < 0.3 * varies[pairs].min(axis=0)) & np.equal(*is_angle[pairs])])
    return tuple(features[: _MOST_GOALS * (1 + len(_LENSES))])


def in_hindsight(goal: tuple[Feature, ...], observations: Array, previous: Array, reached: Array) -> Array:
    """(B, F) the goal's features, had the goal of each row been its observation in `reached`."""
    parts = []
    for feature in goal:
        offset = Feature(columns=feature.columns, minus=feature.minus, point=feature.point)
        shift = np.zeros_like(observations)
        shift[:, feature.columns] = compute((offset,), reached, reached)
        parts.append(compute((feature,), observations - shift, previous - shift))
    return np.hstack(parts)


def _arrivals(values: Array, is_angle: Array) -> tuple[Array, Array, Array]:
    """Of (3, episodes, N) first, middle and last values: where they end, how closely, and from how far."""
    bearing = np.angle(np.exp(1j * values[2]).mean(axis=0))
    point = np.where(is_angle, bearing, np.median(values[2], axis=0))
    gaps = np.abs(np.where(is_angle, wrap(values - point), values - point))
    start, halfway = np.median(gaps[:2], axis=1)
    spread = np.quantile(gaps[2], 0.9, axis=0) / 1.645  # σ, were it normal
    return point, spread, np.where(start > halfway / 10, start, 0)  # what only leaves and returns has no goal
