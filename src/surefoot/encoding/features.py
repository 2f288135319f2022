"""Features: small, declared functions of an observation and the one before it."""

import math
from functools import lru_cache
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from surefoot.base.compiled import compiled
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

    @property
    def size(self) -> int:
        return len(self.columns) * (2 if self.angle and not self.squash else 1)


def compute(features: tuple[Feature, ...], observations: Array, previous: Array) -> Array:
    """(B, F) features side by side."""
    size, recipes = _recipes(features)
    out = np.empty((len(observations), size), np.float32)
    now, before = np.ascontiguousarray(observations, np.float32), np.ascontiguousarray(previous, np.float32)
    for recipe in recipes:
        _fill(out, now, before, *recipe)
    return out


@lru_cache(maxsize=32)
def _recipes(features: tuple[Feature, ...]) -> tuple[int, list[tuple[Any, ...]]]:
    """How many numbers they give, and each one's fields as `_fill` takes them."""
    size, recipes = 0, []
    for f in features:
        arrays = np.array(f.columns, np.int64), np.array(f.minus, np.int64), np.array(f.point, float)
        frame = -1 if f.frame is None else f.frame
        recipes.append((size, *arrays, f.change, frame, f.angle, float(f.squash or 0), f.highest_column))
        size += f.size
    return size, recipes


@compiled
def _fill(
    out: Array,
    now: Array,
    before: Array,
    start: int,
    columns: Array,
    minus: Array,
    point: Array,
    change: bool,
    frame: int,
    angle: bool,
    squash: float,
    highest_column: int,
) -> None:
    if highest_column >= now.shape[1] or now.shape != before.shape:
        raise IndexError("The observations lack a column that a feature reads.")
    values = np.empty(len(columns))
    for row in range(len(now)):
        for i in range(len(columns)):
            value = np.float64(now[row, columns[i]]) - (now[row, minus[i]] if len(minus) else 0)
            if change:
                value -= np.float64(before[row, columns[i]]) - (before[row, minus[i]] if len(minus) else 0)
            values[i] = value - (point[i] if len(point) and not change else 0)
        if frame >= 0:
            x, y, cos, sin = values[0], values[1], math.cos(now[row, frame]), math.sin(now[row, frame])
            values[0], values[1] = cos * x + sin * y, cos * y - sin * x
        for i in range(len(columns)):
            value = values[i]
            if squash:
                value = math.tanh(((value + math.pi) % math.tau - math.pi if angle else value) / squash)
            elif angle:
                value, out[row, start + len(columns) + i] = math.sin(value), math.cos(value)
            out[row, start + i] = value


@lru_cache(maxsize=32)
def plain_features(size: int, angles: tuple[int, ...], change: bool = False) -> tuple[Feature, ...]:
    """The observation as it is, or its change, with each wrapping angle as a sine and cosine."""
    others = tuple(column for column in range(size) if column not in angles)
    groups = (others, False), (angles, True)
    return tuple(Feature(columns=columns, angle=angle, change=change) for columns, angle in groups if columns)


def wrapping_angles(episodes: Episodes) -> tuple[int, ...]:
    """The columns that jump by a whole turn between two frames, and never by half of one."""
    wraps = np.zeros(len(episodes.schema.number_names), bool)  # an embedding holds no angle
    possible = np.arange(len(wraps))
    for batch in episodes.batches():
        jumps = np.abs(np.diff(batch.observations[:, possible], axis=0))[batch.steps[1:] > 0]
        wraps[possible] |= (np.abs(jumps - 2 * np.pi) < 1).any(axis=0)
        rows, columns = np.nonzero(jumps >= 1.5)
        possible = np.delete(possible, columns[np.abs(wrap(jumps[rows, columns])) >= 1.5])
    return tuple(possible[wraps[possible]].tolist())


def wrap(radians: Array) -> Array:
    """The same angles, between −π and π."""
    return (radians + np.pi) % (2 * np.pi) - np.pi


def into_frame(points: Array, angles: Array) -> Array:
    """(..., 2) points as seen from axes turned by `angles`."""
    x, y, cos, sin = points[..., 0], points[..., 1], np.cos(angles), np.sin(angles)
    return np.stack([cos * x + sin * y, cos * y - sin * x], axis=-1)
