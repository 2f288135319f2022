"""An episode's fields as people pass them, turned into the types that are stored."""

from contextlib import suppress
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array


def as_numbers(values: Any, field: str) -> Array:
    """As float32."""
    if type(values) is np.ndarray and values.dtype == np.float32:
        return values
    with suppress(TypeError, ValueError):
        given = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
        if given.ndim and given.dtype.kind in "biufO":
            with np.errstate(over="ignore"):  # Episodes names the value that became infinite
                return given.astype(np.float32)
    raise SurefootError(f"the {field} must be numbers, in a row of one length for each step.")


def as_flags(values: Any, field: str) -> Array:
    """(T,) Booleans, from Booleans or from 0 and 1."""
    numbers = as_numbers(values, field)
    if numbers.shape[1:] not in ((), (1,)) or not np.isin(numbers, (0, 1)).all():
        raise SurefootError(f"the {field} must be True or False at each step.")
    return numbers.ravel().astype(bool)


def as_whole(value: Any, field: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating) or value % 1:
        raise SurefootError(f"the {field} must be a whole number (got {value!r:.40}).")
    return int(value)
