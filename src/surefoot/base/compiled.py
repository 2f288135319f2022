"""Compiling loops with Numba, for work whose time NumPy would spend on calls or on temporary arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Everything that helps to vectorise, short of assuming that no number is NaN or infinite.
_LIBERTIES = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: F) -> F:
    """Compiled at its first call, and then kept on disk. It checks no index and no division."""
    return cast(F, njit(cache=True, nogil=True, error_model="numpy", fastmath=_LIBERTIES)(function))


def helper(function: F) -> F:
    """The same, for a function that only compiled code calls. With no wrapper it compiles sooner."""
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, njit(error_model="numpy", fastmath=_LIBERTIES, **bare)(function))
