"""What a step's `info` says of its episode: success, an abort, or a person's intervention.

Each is a Boolean, or exactly 0 or 1. Anything else would be true by accident, and so ends the run.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from surefoot.agents.faults import Refusal
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array

_SUCCESS = ("is_success", "success")  # the first that is there counts
_ABORT = ("is_abort",)
_INTERVENTION = ("intervention", "is_intervention")  # either counts
_ABSENT: Any = object()


class Signals:
    """Reads infos. A `success_key` stands in for the usual ones; a dot in it reaches into a dictionary."""

    def __init__(self, success_key: str | None = None) -> None:
        if success_key is not None and not (isinstance(success_key, str) and success_key):
            raise SurefootError(f"--success-key must name a key of info (got {success_key!r}).")
        self._success = (success_key,) if success_key else _SUCCESS

    def __str__(self) -> str:
        return " or ".join(f'info["{key}"]' for key in self._success)

    def of_one(self, info: Mapping[str, Any]) -> tuple[bool, bool, bool, bool]:
        """Whether it succeeded, said either way, was aborted, and was taken over by a person."""
        succeeded = reported = aborted = helped = False
        for key in self._success:
            if (value := info.get(key, _ABSENT)) is _ABSENT and "." in key:
                value = _find(info, key)[0]
            if value is not _ABSENT:
                succeeded, reported = _flag(key, value), True
                break
        for key in _ABORT:
            aborted |= key in info and _flag(key, info[key])
        for key in _INTERVENTION:
            helped |= (value := info.get(key)) is not None and _flag(key, value)
        return succeeded, reported, aborted, helped

    def of_many(
        self, info: Mapping[str, Any], live: Array
    ) -> tuple[Array | bool, bool, Array | bool, Array | bool]:
        """The same of a vector environment's (B,) live copies, and whether any said if it had succeeded."""
        if "final_info" in info:  # of copies that have begun their next episode already
            ended = np.asarray(info["_final_info"], bool)
            rest = {key: value for key, value in info.items() if key != "final_info"}
            last, others = self.of_many(info["final_info"], live & ended), self.of_many(rest, live & ~ended)
            return last[0] | others[0], last[1] or others[1], last[2] | others[2], last[3] | others[3]
        succeeded: Array | bool = False
        silent, reported = live, False
        for key in self._success:
            if found := _flags(info, key, silent):
                succeeded, silent, reported = succeeded | found[0], silent & ~found[1], True
        return succeeded, reported, _any(info, _ABORT, live), _any(info, _INTERVENTION, live)


def _find(info: Mapping[str, Any], key: str) -> tuple[Any, Any]:
    """The value, and a vector environment's mask of the copies that gave it."""
    if key in info:
        return info[key], info.get(f"_{key}")
    for cut in (i for i, letter in enumerate(key) if letter == "."):
        if isinstance(inner := info.get(key[:cut]), Mapping):
            return _find(inner, key[cut + 1 :])
    return _ABSENT, None


def _flag(key: str, value: Any) -> bool:
    if value is False or value is np.False_:
        return False
    number = value
    if hasattr(value, "item") and np.prod(getattr(value, "shape", ())) == 1:  # an array or a tensor
        number = value.item()
    if isinstance(number, Real | np.bool_) and number in (0, 1):
        return bool(number)
    raise _refusal(key, value)


def _flags(info: Mapping[str, Any], key: str, rows: Array) -> tuple[Array, Array] | None:
    """Which of these rows say yes, and which say anything. None if the key is not there."""
    values, mask = _find(info, key)
    if values is _ABSENT:
        return None
    given = rows if mask is None else rows & np.asarray(mask, bool)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and values.shape == rows.shape:
        if values.dtype != bool and (unclear := given & (values != 0) & (values != 1)).any():
            raise _refusal(key, values[unclear][0].item())
        return values.astype(bool, copy=False) & given, given
    if not isinstance(values, list | tuple) and not getattr(values, "shape", ()):
        if _flag(key, values) and len(rows) > 1:  # one no can stand for all, but one yes cannot
            raise Refusal(f'The environment\'s info["{key}"] is one value. Give one for each of its copies.')
        values = [values] * len(rows)
    flags = np.zeros(len(rows), bool)
    for row in given.nonzero()[0].tolist():
        flags[row] = not (values[row] is None and key in _INTERVENTION) and _flag(key, values[row])
    return flags, given


def _any(info: Mapping[str, Any], keys: tuple[str, ...], live: Array) -> Array | bool:
    flags: Array | bool = False
    for key in keys:
        if key in info and (found := _flags(info, key, live)):
            flags = flags | found[0]
    return flags


def _refusal(key: str, value: Any) -> Refusal:
    fix = "Have its step() give True or False"
    if key not in _ABORT + _INTERVENTION:
        inner = next(iter(value), None) if isinstance(value, Mapping) else None
        fix += f", or name a key that does with --success-key {'KEY' if inner is None else f'{key}.{inner}'}"
    shown = " ".join(repr(value).split())
    return Refusal(
        f'The environment\'s info["{key}"] is {shown:.80}, which is neither true nor false. {fix}.'
    )
