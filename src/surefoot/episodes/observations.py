"""Observations as policies and critics get them: named arrays, with a row for each episode or decision.

state                (B, O) the recorded columns, with cameras' embeddings last. In a game, the steps left
previous             the same, one step earlier
observation.state, … each recorded feature under its own name: a view of its columns in `state`
a camera's name      (B, H, W, 3) uint8 frames, for a model that declares that camera
raw, previous_raw    each row as its environment gave it, for a policy that reads that
text, offered, …     in a game, the rest of `Views`

An encoder is a module. One that learns sits inside its model and reads the frames. The frozen one in `vision`
gives the same numbers for a frame every time, so the embeddings in `state` are its cache.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from surefoot.base.types import Array

Observation: TypeAlias = Mapping[str, Array]
STATE, PREVIOUS, RAW, PREVIOUS_RAW = "state", "previous", "raw", "previous_raw"


def with_features(observation: Observation, names: tuple[str, ...]) -> dict[str, Array]:
    """With each feature among these first columns of `state`. None takes the place of another key."""
    states = observation[STATE]
    return {feature: states[:, columns] for feature, columns in _features(names).items()} | dict(observation)


@lru_cache(maxsize=32)
def _features(names: tuple[str, ...]) -> dict[str, slice | list[int]]:
    found: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        found.setdefault(name.partition("[")[0], []).append(column)
    return {key: slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at for key, at in found.items()}


def take(observation: Observation, rows: Array | slice | tuple[int, slice]) -> dict[str, Array]:
    return {key: values[rows] for key, values in observation.items()}


def join(parts: Sequence[Observation]) -> dict[str, Array]:
    """End to end. A game with fewer moves or facts than another is padded with zeros."""
    return {key: stack_padded([part[key] for part in parts]) for key in parts[0]}


def objects(rows: Sequence[Any]) -> Array:
    return np.fromiter(rows, object, len(rows))


def stack_padded(arrays: Sequence[Array]) -> Array:
    """Concatenate along the first axis, and fill the others with zeros up to the widest."""
    widest = np.max([array.shape for array in arrays], axis=0)[1:]
    joined, start = np.zeros((sum(map(len, arrays)), *widest), arrays[0].dtype), 0
    for array in arrays:
        joined[start : start + len(array), *map(slice, array.shape[1:])] = array
        start += len(array)
    return joined
