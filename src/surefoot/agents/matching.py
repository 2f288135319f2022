"""Matching a live observation's keys to the recorded columns: by name, wherever the recordings have names."""

import re
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.names import are_named, bare, joint, listed

Sizes: TypeAlias = tuple[tuple[str, int], ...]  # of each key's numbers

# Keys of LeRobot's and robosuite's environments, which their datasets store under another name.
_RECORDED_AS = {"agent_pos": "state", "object-state": "object"}


@lru_cache(maxsize=32)
def places(sizes: Sizes, names: tuple[str, ...]) -> Array | None:
    """Where each recorded column is among the keys' numbers, laid end to end.

    None if the recordings do not name their columns, so that the keys keep their alphabetical order.
    """
    found, start = np.full(len(names), -1), 0
    for key, size in sizes:
        if len(columns := _columns_of(key, size, names)) == size:
            found[columns] = np.arange(start, start + size)
        start += size
    if (found >= 0).all() and names:
        return found
    if (found < 0).all() and (len(sizes) == 1 or not are_named(names)):
        return None
    missing = [name for name, place in zip(names, found, strict=True) if place < 0]
    given = [key if size == 1 else f"{key} ({size} numbers)" for key, size in sizes]
    raise SurefootError(
        f"The observation lacks {listed(missing)}: it has {listed(given)}. Name its keys as the recordings "
        "do, or give one vector in their order."
    )


def _columns_of(key: str, size: int, names: tuple[str, ...]) -> list[int]:
    """Those that a key holds: one column by its own name or its joint's, or a whole feature."""
    stem, bared = bare(key), [bare(name) for name in names]
    if size == 1:
        if stem in bared:
            return [bared.index(stem)]
        joints = [joint(name) for name in names]
        alike = [i for i, each in enumerate(joints) if each == joint(key)]
        if len(alike) > 1:  # a joint's plain name means its position, and not its speed
            alike = [i for i in alike if bared[i].startswith("state")]
        if alike:
            return alike
    for feature in filter(None, (stem, _RECORDED_AS.get(stem))):
        for after in r"$|\[|[._]?\d+$", r"$|\[|[._]?\d|\.", r"$|\[|[._]":
            columns = [i for i, name in enumerate(bared) if re.match(rf"{re.escape(feature)}({after})", name)]
            if len(columns) == size:
                return columns
    return []
