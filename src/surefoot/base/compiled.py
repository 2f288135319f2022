"""Compiling loops with Numba, for work whose time NumPy would spend on calls or on temporary arrays."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Everything that helps to vectorise, short of assuming that no number is NaN or infinite.
_LIBERTIES = {"reassoc", "contract", "arcp", "nsz"}


# An `int` of one type: Numba would compile a helper once more for a counter that starts as a literal.
int64 = cast(Callable[[Any], int], np.int64)


def compiled(function: F) -> F:
    """Compiled at its first call, and then kept on disk. It checks no index and no division."""
    function.__qualname__ += f"_{_borrowed(function)}"  # which names the file that Numba keeps it in
    return cast(F, njit(cache=True, nogil=True, error_model="numpy", fastmath=_LIBERTIES)(function))


def helper(function: F) -> F:
    """The same, for a function that only compiled code calls, and that makes no array.

    With no wrapper and no counting of references, it compiles and runs sooner.
    """
    bare: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, njit(error_model="numpy", fastmath=_LIBERTIES, **bare)(function))


def _borrowed(function: Callable[..., Any]) -> str:
    """A checksum of the constants and helpers that its module imports, which are compiled into it.

    Numba notices changes only in a function's own file, and would keep stale code across an upgrade.
    """
    parts, files = [], {__file__}
    for value in function.__globals__.values():
        if isinstance(value, int | float | np.number | np.ndarray):
            parts.append(repr(np.asarray(value).tolist()).encode())
        elif hasattr(value, "py_func") or isinstance(value, ModuleType):
            module = value if isinstance(value, ModuleType) else sys.modules[value.__module__]
            files |= {str(module.__file__)} if module.__name__.startswith("surefoot.") else set()
    return f"{zlib.crc32(b''.join(parts + [Path(file).read_bytes() for file in sorted(files)])):08x}"
