"""A long training's state, kept now and then inside `resumable`. Elsewhere nothing is kept."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn

from surefoot.base.folders import new_folder, open_folder
from surefoot.base.resuming import progress_folder
from surefoot.base.types import Array, Settings, Weights

SECONDS = 30.0  # between checkpoints, at least
_COST = 0.05  # the most of the time that they may take
_ARRAYS = "state.safetensors"


class _Outline(Settings):
    state: Any


class Checkpoints:
    """Of the one training that starts from this network, and that `inputs` describe.

    A state is any nest of dictionaries, lists, tuples, tensors, arrays and JSON's values.
    """

    def __init__(self, network: nn.Module, *inputs: Settings | Array | None) -> None:
        self._path, self._saved, self._took = None, time.monotonic(), 0.0
        if folder := progress_folder():
            digest = hashlib.sha256()
            for part in (*inputs, *(values.cpu().numpy() for values in network.state_dict().values())):
                digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
            self._path = folder / f"training-{digest.hexdigest()[:16]}"

    def latest(self) -> Any:
        """The state that was last kept, with its tensors on the CPU; or None."""
        if self._path is None or not self._path.exists():
            return None
        return _filled(open_folder(self._path, "checkpoint", _Outline).state, load_file(self._path / _ARRAYS))

    def offer(self, state: Callable[[], Any], last: bool = False) -> None:
        """Keep the state if it is time to. The `last` is always kept, for the rounds that build on it."""
        started, arrays = time.monotonic(), Weights()
        if self._path and (last or started - self._saved >= max(SECONDS, self._took / _COST)):
            outline = _Outline(state=_outline(state(), arrays))
            with new_folder(self._path, "checkpoint", outline, overwrite=True) as draft:
                save_file(arrays, draft / _ARRAYS)
            self._saved = time.monotonic()
            self._took = self._saved - started


def _outline(value: Any, arrays: Weights) -> list[Any]:
    """[its kind, its content], with each array's place in `arrays` as its content."""
    if isinstance(value, Tensor | np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(
            value.detach().cpu().numpy() if isinstance(value, Tensor) else value, order="C"
        )
        return ["tensor" if isinstance(value, Tensor) else "array", name]
    if isinstance(value, dict):
        return ["dict", [_outline(pair, arrays) for pair in value.items()]]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", [_outline(part, arrays) for part in value]]
    return ["float", value.hex()] if isinstance(value, float) else ["plain", value]


def _filled(outline: list[Any], arrays: Weights) -> Any:
    kind, content = outline
    if nest := {"dict": dict, "list": list, "tuple": tuple}.get(kind):
        return nest(_filled(part, arrays) for part in content)
    if kind in ("array", "tensor"):
        return arrays[content] if kind == "array" else torch.tensor(arrays[content])
    return float.fromhex(content) if kind == "float" else content
