"""From an environment's raw observation to the flat numbers that were recorded."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array

_RECORDED_AS = {"agent_pos": "state"}  # LeRobot's name for a key of its environments


def flatten(observation: Any, names: tuple[str, ...] = ()) -> Array:
    """One float32 vector. A dictionary's keys follow the recorded `names`, or else the alphabet."""
    try:
        if not isinstance(observation, Mapping):
            return np.array(observation, np.float32).ravel()
        parts = {str(key): flatten(value) for key, value in observation.items()}
    except (TypeError, ValueError) as error:
        raise SurefootError("An observation must be numbers, or a dictionary of them.") from error
    keys = _order(tuple((key, len(part)) for key, part in parts.items()), names)
    return np.concatenate([np.empty(0, np.float32), *(parts[key] for key in keys)])


def observation_names(observation: Any) -> tuple[str, ...]:
    """A name for each number of `flatten(observation)`."""
    parts = (
        {f"observation.{key}": part for key, part in observation.items()}
        if isinstance(observation, Mapping)
        else {"observation": observation}
    )
    return tuple(f"{key}[{i}]" for key in sorted(parts) for i in range(len(flatten(parts[key]))))


def require_finite(observations: Array, names: tuple[str, ...], where: str) -> None:
    if not np.isfinite(observations).all():
        *row, column = np.argwhere(~np.isfinite(observations))[0]
        raise SurefootError(
            f"{where}: {names[column]} is {observations[*row, column]}, where a number is needed."
        )


@lru_cache(maxsize=32)
def _order(sizes: tuple[tuple[str, int], ...], names: tuple[str, ...]) -> list[str]:
    bare = [re.sub(r"^obs(ervations?)?[._/]", "", name.lower()) for name in names]
    places = {}
    for key, _ in sizes:
        stem = re.sub(r"^obs(ervations?)?[._/]", "", key.lower())
        pattern = rf"({re.escape(stem)}|{_RECORDED_AS.get(key, '$^')})($|\[|[._]?\d|\.)"
        if mentions := [i for i, name in enumerate(bare) if re.match(pattern, name)]:
            places[key] = mentions[0]
    if names and sum(size for key, size in sizes if key in places) == len(names):
        return sorted(places, key=places.__getitem__)
    return sorted(key for key, _ in sizes)
