"""Staleness: how fast plans part from what the demonstrator went on to do, and the room there is for that."""

import numpy as np
from scipy.spatial.distance import cdist

from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.episodes.windows import Plans
from surefoot.features.actions import Actions

_ROOM_OF_SPREAD = 0.06
_ROOM_OF_TRAVEL = 0.15
_SAMPLE, _MOST_FRAMES = 5_000, 500_000
_BATCH = 64  # frames, each with all its candidates


def staleness(chunks: Array, actions: Actions, episodes: Episodes) -> Array:
    """(L,) how much each step of the (frames, K, L, A) candidates misses by, beyond what the first does.

    Taking another route is no miss, so each frame is judged by its closest candidate. Steps that no
    episode is long enough to test are left out.
    """
    followed, real = Plans.of(episodes).chunks(np.arange(episodes.frames), chunks.shape[2])
    parts = np.array_split(np.arange(episodes.frames), -(-episodes.frames // _BATCH))
    misses = np.concatenate(
        [_closest_misses(chunks[f], followed[f], real[f], actions, episodes.observations[f]) for f in parts]
    )
    return np.array(
        [np.median(step[tested]) for step, tested in zip(misses.T, real.T, strict=True) if tested.any()]
    )


def _closest_misses(chunks: Array, followed: Array, real: Array, actions: Actions, seen: Array) -> Array:
    gaps = actions.travel(seen, chunks) - actions.travel(seen, followed)[:, None]
    misses = np.linalg.norm(actions.moves(gaps - gaps[:, :, :1]), axis=3)
    return np.asarray(misses[np.arange(len(misses)), (misses * real[:, None]).sum(axis=2).argmin(axis=1)])


def estimate_room(episodes: Episodes, actions: Actions) -> tuple[float, str]:
    """How far the pose may stray, for lack of a stated figure, and how that was estimated."""
    if not actions.pose_columns:
        return _ROOM_OF_TRAVEL * float(np.linalg.norm(actions.route_size)), "15% of a typical plan's travel"
    episodes = episodes.sample(_MOST_FRAMES)
    frames = np.arange(0, episodes.frames, -(-episodes.frames // (4 * _SAMPLE)))
    poses, owners = episodes.observations[frames][:, actions.pose_columns], episodes.owners[frames]
    room = _ROOM_OF_SPREAD * float(np.linalg.norm(poses.std(axis=0)))
    if len(episodes) > 1:
        some = slice(None, None, -(-len(poses) // 200))
        distances = np.where(owners[some, None] == owners, np.inf, cdist(poses[some], poses))
        if room < (gap := float(np.median(distances.min(axis=1)))) < np.inf:
            return gap, "the usual distance from one demonstration to the next"
    return room, "6% of the spread of the recorded poses"
