"""A Python callable as a policy: one raw observation in, one chunk out."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.importing import file_hash, find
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
        return file_hash(self.function) or self.source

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
