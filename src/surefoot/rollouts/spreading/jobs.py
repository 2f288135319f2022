"""How work travels to a worker and is done there, whichever engine carries it.

Work is pickled on its way between the user's own processes, and never onto a disk.
"""

import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import cloudpickle
from threadpoolctl import threadpool_limits

from surefoot.base.errors import SurefootError

_POOLS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "NUMEXPR_NUM", "RAYON_NUM")
WORKER_VARIABLES = {f"{pool}_THREADS": "1" for pool in _POOLS} | {"SUREFOOT_WORKER": "1"}


@dataclass(frozen=True)
class Died:
    """In place of a result: the worker's process ended."""

    how: str


class Engine(Protocol):
    """Does one packed piece of work on packed items."""

    slots: int  # the most items that it takes at once

    def submit(self, item: bytes) -> Future[bytes]: ...

    def answer(self, finished: Future[bytes]) -> bytes | Died: ...

    def close(self) -> None:
        """Stop whatever is still running."""


def pack(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
        raise SurefootError(f"This cannot be sent to a worker: {error}. Use --workers 1.") from error


def perform(work: bytes, item: bytes) -> bytes:
    """In a worker: the result or the exception, for `unpack`."""
    os.environ.update(WORKER_VARIABLES)  # for libraries that are yet to be imported
    try:
        function = _opened(work)
        with one_thread():
            return pack((function(pickle.loads(item)), None))
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        try:
            pickle.loads(packed := pack((None, error)))
        except Exception:  # not every exception survives the journey
            return pack((None, RuntimeError(error.__notes__[-1])))
        return packed


def unpack(answer: bytes) -> Any:
    result, error = pickle.loads(answer)
    if error is not None:
        raise error
    return result


@lru_cache(maxsize=1)
def _opened(work: bytes) -> Callable[[Any], Any]:
    try:
        return pickle.loads(work)  # type: ignore[no-any-return]
    except ImportError as error:
        raise SurefootError(f"A worker cannot import {error.name}. Install it on every machine.") from error


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS, OpenMP and PyTorch to one thread, since their sums depend on how many there are."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield
