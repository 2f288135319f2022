"""Which head suits some recordings.

The kernel head replays what was done nearby. It is exact, and fits in seconds, where the recordings lie close
together. Where they leave gaps, as they do once objects move or start in many places, a network does better.
"""

from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from surefoot.base.draws import generator
from surefoot.episodes.model import Episodes
from surefoot.features.encoder import Encoder

_WIDEST_GAP = 0.03  # that the kernel head is left to bridge
_FEWEST_EPISODES, _FEWEST_FRAMES = 10, 2_000  # for a network to learn from
_QUERIES, _REFERENCES = 200, 50_000


def suited_head(episodes: Episodes, encoder: Encoder) -> Literal["kernel", "flow"]:
    if len(episodes) < _FEWEST_EPISODES or episodes.frames < _FEWEST_FRAMES:
        return "kernel"
    return "flow" if gap(episodes, encoder) > _WIDEST_GAP else "kernel"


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
