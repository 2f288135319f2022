"""A Python callable as a policy: one raw observation in, one chunk out."""

import hashlib
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, cast

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array


class FunctionPolicy:
    """`source` is `module:name` or `file.py:name`. A class is made with no arguments, and then called."""

    deterministic, batched, recorded, cameras = None, False, None, None

    def __init__(self, source: str, task: str | None, function: Callable[..., Any] | None = None) -> None:
        self.source, self._task, self._given = source, task, function

    def __getstate__(self) -> dict[str, Any]:
        """A worker imports a named function for itself."""
        return {name: value for name, value in self.__dict__.items() if name != "function"}

    @cached_property
    def function(self) -> Callable[..., Any]:
        found: Any = self._given or find(self.source)
        return cast(Callable[..., Any], found() if inspect.isclass(found) else found)

    @cached_property
    def fingerprint(self) -> str:
        """Of the file that defines it. Weights that it loads from elsewhere are not seen."""
        file = Path(getattr(inspect.getmodule(self.function), "__file__", None) or "")
        return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else self.source

    def chunks(self, observations: Sequence[Any], previous: Sequence[Any], count: int, seeds: Array) -> Array:
        chunks = [self._chunk(observation) for observation in observations for _ in range(count)]
        if len({chunk.shape for chunk in chunks}) > 1:
            raise SurefootError(f"{self.source} gave chunks of different shapes. They must all be alike.")
        return np.reshape(chunks, (len(observations), count, *chunks[0].shape))

    def _chunk(self, observation: Any) -> Array:
        function = self.function
        try:
            answer = function(observation) if self._task is None else function(observation, task=self._task)
        except Exception as error:
            raise SurefootError(f"{self.source} raised {type(error).__name__}: {error}") from error
        answer = answer.get("actions", answer) if isinstance(answer, Mapping) else answer
        answer = answer.detach().cpu().float().numpy() if hasattr(answer, "detach") else answer
        chunk = np.empty(0)
        with suppress(TypeError, ValueError):
            chunk = np.array(() if answer is None else answer, np.float32, ndmin=2)
        chunk = chunk[0] if chunk.ndim == 3 and len(chunk) == 1 else chunk
        if chunk.ndim != 2 or not chunk.size:
            raise SurefootError(
                f"{self.source} gave {answer!r:.80}. It must give numbers of shape (steps, action size)."
            )
        return chunk


def located(source: str) -> str:
    """The source as it is found from any folder: a file, or a module in this folder, gets its full path."""
    place, _, name = source.rpartition(":")
    file = Path(place if place.endswith(".py") else f"{place}.py")
    return f"{file.resolve()}:{name}" if file.is_file() else source


def name_of(function: Callable[..., Any]) -> str:
    """How another process could import it, if it can."""
    module, name = getattr(function, "__module__", None), getattr(function, "__qualname__", "<object>")
    return located(f"{module}:{name}")


def find(source: str) -> Any:
    place, _, name = source.rpartition(":")
    if is_file := place.endswith(".py"):
        if not (Path(place).is_file() or os.environ.get("SUREFOOT_WORKER")):  # a worker is sent the file
            raise SurefootError(f"{place} does not exist.")
        sys.path += {str(Path(place).parent)} - set(sys.path)
    try:
        module = importlib.import_module(Path(place).stem if is_file else place)
        found = reduce(getattr, name.split("."), module)
    except Exception as error:
        raise SurefootError(f"Cannot import {source}: {type(error).__name__}: {error}") from error
    if is_file and Path(module.__file__ or "").resolve() != Path(place).resolve():
        raise SurefootError(f"Another module is named {module.__name__}, so rename {place}.")
    if not callable(found):
        raise SurefootError(
            f"{source} is not callable. Name a function that gives a chunk for an observation."
        )
    return found
