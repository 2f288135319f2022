"""Whether a model holds its checkpoint's weights.

Most of LeRobot's loaders only log a missing weight, and those of the π0 family return a random model for a
file that they cannot read. Some rename or tie weights too, so the first values of each are compared.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor


class Glimpse(NamedTuple):
    shape: tuple[int, ...]
    start: Tensor

    @classmethod
    def of(cls, shape: Iterable[int], values: Tensor) -> "Glimpse":
        return cls(tuple(shape), values.reshape(-1)[:64].to("cpu", torch.float32, copy=True))

    def matches(self, other: "Glimpse") -> bool:
        """To the precision of bfloat16, which a loader may have cast it to."""
        return self.shape == other.shape and torch.allclose(
            self.start[: len(other.start)], other.start[: len(self.start)], 2**-7, 1e-6, equal_nan=True
        )


def saved_weights(files: Iterable[Path]) -> dict[str, Glimpse]:
    """Little is read, and a file that was cut short raises."""
    saved = {}
    for file in files:
        with safe_open(file, "pt") as opened:
            for name in opened.keys():  # noqa: SIM118
                values = opened.get_slice(name)
                shape = values.get_shape()
                saved[name] = Glimpse.of(
                    shape, values[:1] if shape and all(shape) else opened.get_tensor(name)
                )
    return saved


def unloaded(weights: Mapping[str, Tensor], saved: Mapping[str, Glimpse]) -> list[str]:
    """The names of those weights that did not come from the files."""
    renamed = [glimpse for name, glimpse in saved.items() if name not in weights]
    tied: dict[tuple[int, torch.Size], list[str]] = {}
    for name, values in weights.items():
        if values.is_floating_point() and values.numel():
            tied.setdefault((values.data_ptr(), values.shape), []).append(name)
    missing = []
    for names in tied.values():
        own = Glimpse.of(weights[names[0]].shape, weights[names[0]])
        # A loader may copy one weight to another. A fresh bias or norm equals any other, and proves nothing.
        elsewhere = saved.values() if own.start.min() < own.start.max() else renamed
        if not any(map(own.matches, [saved[name] for name in names if name in saved] or elsewhere)):
            missing.append(names[0])
    return missing
