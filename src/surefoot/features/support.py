"""The support of some episodes: where their observations lay, and how far from them a new one may lie.

A distance is the greatest gap in any column, as a share of that column's range. So one dead sensor among
many shows, and a column with rare spikes drowns no other.
"""

from typing import Self

import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat, model_validator
from scipy.spatial.distance import cdist

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes

_LANDMARKS, _MOST_NUMBERS = 256, 2**19  # frames that are kept; numbers among which they are chosen
_LEVELS = 255  # a landmark takes a byte for each column
_MARGIN, _LEAST_RADIUS = 2.0, 0.1


class Support(Settings):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    low: tuple[float, ...] = Field(min_length=1)
    span: tuple[PositiveFloat, ...]
    landmarks: bytes = Field(min_length=1, repr=False)  # frames that are spread over all the others
    radius: PositiveFloat  # twice as far as any episode lay from the others

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if len(self.span) != len(self.low) or len(self.landmarks) % len(self.low):
            raise ValueError("span and landmarks need one entry for each column")
        return self

    @classmethod
    def of(cls, episodes: Episodes) -> "Support | None":
        """Of the columns that are not a camera's. None if there are none, or only one episode."""
        size, seen = len(episodes.schema.number_names), [e.observations for e in episodes if len(e)]
        if not size or len(seen) < 2:
            return None
        low, high = extremes(seen, size)
        span = np.maximum(high - low, 0.01 * np.maximum(np.abs(low), np.median(high - low)) + 1e-6)
        stride = -(-episodes.frames * max(size, 32) // _MOST_NUMBERS)
        rng = np.random.default_rng(0)  # a stride from each start would miss the same steps in all
        some = [table[rng.integers(min(stride, len(table))) :: stride, :size] for table in seen]
        some[:_LANDMARKS] = [
            np.vstack([e[:1, :size], part]) for e, part in zip(seen[:_LANDMARKS], some, strict=False)
        ]
        halves = [np.rint((np.concatenate(some[half::2]) - low) / span * _LEVELS) for half in (0, 1)]
        kept = [_spread(frames, _LANDMARKS // 2) for frames in halves]
        farthest = max(_gaps(frames, others).max() for frames, others in zip(halves, kept[::-1], strict=True))
        return cls(
            low=low.tolist(),
            span=span.tolist(),
            landmarks=np.vstack(kept).astype(np.uint8).tobytes(),
            radius=max(_MARGIN * farthest / _LEVELS, _LEAST_RADIUS),
        )

    def distances(self, observations: Array) -> Array:
        """(B,) from each observation to the nearest landmark, in radii."""
        landmarks = np.frombuffer(self.landmarks, np.uint8).reshape(-1, len(self.low))
        places = (observations[:, : len(self.low)] - self.low) / self.span * _LEVELS
        return _gaps(places, landmarks) / (_LEVELS * self.radius)


def extremes(tables: list[Array], size: int) -> tuple[Array, Array]:
    """The least and the greatest value in each of the first columns of some tables."""
    ends = np.array([(table[:, :size].min(axis=0), table[:, :size].max(axis=0)) for table in tables], float)
    return ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)


def _gaps(places: Array, landmarks: Array) -> Array:
    parts = np.split(places, range(2**14, len(places), 2**14))
    return np.concatenate([cdist(part, landmarks, "chebyshev").min(axis=1) for part in parts])


def _spread(frames: Array, count: int) -> Array:
    """Each next frame is the farthest from those before it (Gonzalez, 1985)."""
    chosen, gaps = [0], _gaps(frames, frames[:1])
    while len(chosen) < count and gaps.any():
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, _gaps(frames, frames[chosen[-1:]]))
    return frames[chosen]
