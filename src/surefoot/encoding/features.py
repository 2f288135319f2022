"""Features: small, declared functions of an observation and the one before it."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes


class Feature(Settings):
    """Some columns of the observation, changed by each of the other fields in turn."""

    columns: tuple[NonNegativeInt, ...] = Field(min_length=1)
    minus: tuple[NonNegativeInt, ...] = ()  # subtract these columns
    point: tuple[float, ...] = ()  # subtract this constant
    change: bool = False  # subtract the last step's values
    frame: NonNegativeInt | None = None  # turn a pair into the frame of this angle column
    angle: bool = False  # radians: give the sine and cosine, or wrap before squashing
    squash: PositiveFloat | None = None  # tanh(x / squash), which magnifies what is near zero

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if {len(self.minus), len(self.point)} - {0, len(self.columns)}:
            raise ValueError("minus and point need one entry for each column")
        if self.frame is not None and len(self.columns) != 2:
            raise ValueError("a frame turns exactly two columns")
        return self

    @property
    def highest_column(self) -> int:
        return max(*self.columns, *self.minus, self.frame or 0)

    def __call__(self, observations: Array, previous: Array) -> Array:
        values = self._offset(observations)
        if self.change:
            values = values - self._offset(previous)
        if self.frame is not None:
            values = into_frame(values, observations[:, self.frame])
        if self.squash:
            return np.asarray(np.tanh((wrap(values) if self.angle else values) / self.squash))
        return np.hstack([np.sin(values), np.cos(values)]) if self.angle else values

    def _offset(self, observations: Array) -> Array:
        values = observations[:, self.columns]
        if self.minus:
            values = values - observations[:, self.minus]
        return values - np.array(self.point) if self.point else values


def compute(features: Iterable[Feature], observations: Array, previous: Array) -> Array:
    """(B, F) features side by side."""
    return np.hstack([feature(observations, previous) for feature in features], dtype=np.float32)


def plain_features(size: int, angles: tuple[int, ...], change: bool = False) -> tuple[Feature, ...]:
    """The observation as it is, or its change, with each wrapping angle as a sine and cosine."""
    others = tuple(column for column in range(size) if column not in angles)
    groups = (others, False), (angles, True)
    return tuple(Feature(columns=columns, angle=angle, change=change) for columns, angle in groups if columns)


def wrapping_angles(episodes: Episodes) -> tuple[int, ...]:
    """The columns that jump by a whole turn between two frames, and never by half of one."""
    jumps = np.abs(episodes.observations - episodes.previous)
    wraps = (np.abs(jumps - 2 * np.pi) < 1).any(axis=0)
    wraps[len(episodes.schema.number_names) :] = False  # an embedding holds no angle
    return tuple(np.flatnonzero(wraps & (np.abs(wrap(jumps)) < 1.5).all(axis=0)).tolist())


def wrap(radians: Array) -> Array:
    """The same angles, between −π and π."""
    return (radians + np.pi) % (2 * np.pi) - np.pi


def into_frame(points: Array, angles: Array) -> Array:
    """(..., 2) points as seen from axes turned by `angles`."""
    x, y, cos, sin = points[..., 0], points[..., 1], np.cos(angles), np.sin(angles)
    return np.stack([cos * x + sin * y, cos * y - sin * x], axis=-1)
