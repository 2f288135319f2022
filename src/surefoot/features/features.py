"""Features: small, declared functions of an observation and the one before it."""

import math
from functools import lru_cache
from typing import Self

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
    unit: PositiveFloat | None = None  # or else x / unit
    length: bool = False  # before either: one number, the length of the vector

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if {len(self.minus), len(self.point)} - {0, len(self.columns)}:
            raise ValueError("minus and point need one entry for each column")
        if self.frame is not None and len(self.columns) != 2:
            raise ValueError("a frame turns exactly two columns")
        if self.length and (len(self.columns) < 2 or self.angle or self.frame is not None):
            raise ValueError("a length takes two columns or more, and no angle or frame")
        return self

    def __hash__(self) -> int:
        return hash(self.columns)  # taken at every decision, and far quicker than pydantic's

    @property
    def highest_column(self) -> int:
        return max(*self.columns, *self.minus, self.frame or 0)

    @property
    def size(self) -> int:
        return 1 if self.length else len(self.columns) * (2 if self.angle and not self.squash else 1)


def compute(features: tuple[Feature, ...], observations: Array, previous: Array) -> Array:
    """(B, F) features side by side."""
    size, highest_column, recipe = _recipe(features)
    now, before = np.ascontiguousarray(observations, np.float32), np.ascontiguousarray(previous, np.float32)
    if highest_column >= now.shape[1] or now.shape != before.shape:
        raise IndexError("The observations lack a column that a feature reads.")
    out = np.empty((len(now), size), np.float32)
    _fill(out, now, before, recipe)
    return out


_TERM = np.dtype(  # one column of a feature; -1 stands for no column
    [(name, np.int64) for name in ("column", "minus", "frame", "partner", "target", "cosine", "length")]
    + [(name, np.float64) for name in ("point", "squash", "unit", "change", "angle")]
)


@lru_cache(maxsize=32)
def _recipe(features: tuple[Feature, ...]) -> tuple[int, int, Array]:
    """How many numbers they give, the highest column that they read, and their terms."""
    size, terms = 0, list[tuple[float, ...]]()
    for f in features:
        frame, count = -1 if f.frame is None else f.frame, len(f.columns)
        for i, column in enumerate(f.columns):
            minus, point = f.minus[i] if f.minus else -1, f.point[i] if f.point and not f.change else 0
            places = column, minus, frame, 1 - 2 * i, size + i * (not f.length), size + count + i
            terms.append((*places, f.length * i, point, f.squash or 0, f.unit or 1, f.change, f.angle))
        size += f.size
    return size, max([f.highest_column for f in features], default=-1), np.array(terms, _TERM)


@compiled
def _fill(out: Array, now: Array, before: Array, terms: Array) -> None:
    values = np.empty(len(terms))
    for row in range(len(now)):
        for i in range(len(terms)):
            term = terms[i]
            value = np.float64(now[row, term.column]) - (now[row, term.minus] if term.minus >= 0 else 0)
            if term.change:
                value -= np.float64(before[row, term.column]) - (
                    before[row, term.minus] if term.minus >= 0 else 0
                )
            values[i] = value - term.point
        for i in range(len(terms)):
            term, value = terms[i], values[i]
            if term.frame >= 0:  # its partner in the pair is the next term or the last
                turn = now[row, term.frame]
                value = math.cos(turn) * value + term.partner * math.sin(turn) * values[i + term.partner]
            for earlier in range(i - term.length, i):  # a length's last term overwrites the others
                value = math.hypot(value, values[earlier])
            if term.squash:
                value = (value + math.pi) % math.tau - math.pi if term.angle else value
                value = math.tanh(value / term.squash)
            elif term.angle:
                value, out[row, term.cosine] = math.sin(value), math.cos(value)
            out[row, term.target] = value / term.unit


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
