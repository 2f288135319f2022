"""A key mapping: one side's dictionary, made from the parts of the other side's observation."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.episodes.names import bare, listed

KeyMap: TypeAlias = tuple[tuple[str, str], ...]  # each key, and its source

_PART = re.compile(r"\s*([^\[\]]+?)\s*(?:\[(-?\d+)?:(-?\d+)?\])?\s*")
# The names that LeRobot's datasets have for its environments' keys, and for a bare array.
_RECORDED_AS = {"agent_pos": "state", "pixels": "image", "observation": "state"}


def key_map(keys: Mapping[str, str] | Iterable[tuple[str, str]] | None) -> KeyMap:
    """A source is a key, perhaps with a slice, or several joined by `+`."""
    pairs = tuple(sorted(dict(keys or {}).items()))
    for key, source in pairs:
        if not (key and all(map(_PART.fullmatch, source.split("+")))):
            raise SurefootError(
                f"A key mapping is KEY=SOURCE, such as state=joints[:7]+gripper (got {key}={source})."
            )
    return pairs


def leaves(observation: Any, path: str = "") -> dict[str, Any]:
    """A nested dictionary's values, by their paths with dots. Anything else is `observation`."""
    if not isinstance(observation, Mapping):
        return {path or "observation": observation}
    parts = (leaves(value, f"{path}.{key}" if path else str(key)) for key, value in observation.items())
    return {name: value for part in parts for name, value in part.items()}


def mapped(observation: Any, keys: KeyMap) -> dict[str, Any]:
    parts, result = leaves(observation), {}
    for key, source in keys:
        values = [_part(parts, text) for text in source.split("+")]
        result[key] = values[0] if len(values) == 1 else np.concatenate(values, axis=None)
    return result


def _part(parts: Mapping[str, Any], text: str) -> Any:
    parsed = _PART.fullmatch(text)
    assert parsed is not None
    name, *ends = parsed.groups()
    alike = [name] if name in parts else [key for key in parts if _recorded(key) == _recorded(name)]
    if len(alike) != 1:
        raise SurefootError(
            f"The key mapping names {name}, and the observation has {listed(list(parts)):.400}."
        )
    value = parts[alike[0]]
    if isinstance(value, str):
        return value
    if not any(ends):
        return np.atleast_1d(value)
    start, stop = (None if end is None else int(end) for end in ends)
    numbers = np.ravel(value)
    if not len(numbers[start:stop]) or max(abs(start or 0), abs(stop or 0)) > len(numbers):
        raise SurefootError(f"The key mapping takes {text}, and {name} has {len(numbers)} numbers.")
    return numbers[start:stop]


def _recorded(key: str) -> str:
    """One name for a part, whether it is live or recorded."""
    name = re.sub(r"^pixels\.", "images.", bare(key))
    return _RECORDED_AS.get(name, name)
