"""Whether some recordings suit the kernel head, with no need to try another.

It replays what was done nearby. That is exact, and fits in seconds, where the recordings lie close together.
Where they leave gaps, as they do once objects move or start in many places, a network may do better.
"""

import numpy as np
from scipy.spatial.distance import cdist

from surefoot.base.draws import generator
from surefoot.episodes.model import Episodes
from surefoot.features.encoder import Encoder

_WIDEST_GAP = 0.03  # that the kernel head is left to bridge
_FEWEST_EPISODES, _FEWEST_FRAMES = 5, 500  # for some to be held out
_QUERIES, _REFERENCES = 200, 50_000


def too_few(episodes: Episodes) -> bool:
    return len(episodes) < _FEWEST_EPISODES or episodes.frames < _FEWEST_FRAMES


def suits_the_kernel(episodes: Episodes, encoder: Encoder) -> bool:
    return too_few(episodes) or gap(episodes, encoder) <= _WIDEST_GAP


def gap(episodes: Episodes, encoder: Encoder) -> float:
    """The usual distance from a frame to another episode's nearest, in standard deviations for each axis."""
    sample = episodes.sample(_REFERENCES)
    places = encoder.places(sample.observations)
    places = places[:, places.std(axis=0) > 0]
    if len(sample) < 2 or not places.size:
        return 0.0
    places = places / places.std(axis=0)
    queries = generator(0, "gap").integers(len(places), size=_QUERIES)
    squares = cdist(places[queries], places, "sqeuclidean")
    squares[sample.owners[queries, None] == sample.owners] = np.inf
    return float(np.sqrt(np.median(squares.min(axis=1)) / places.shape[1]))
