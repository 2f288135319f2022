"""Noise for a batch, in which each observation's rows depend on its own seed alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


@contextmanager
def seeded_noise(seeds: Sequence[int], count: int, device: torch.device) -> Iterator[None]:
    """Seed a model that runs on `count` rows for each seed, and leave the caller's random state as it was.

    LeRobot's policies take no generator, and DDPM draws at every step, so their Gaussian draws are replaced
    as they are made. Any other draw is repeatable too, but depends on the whole batch.
    """
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        torch.default_generator.manual_seed(seeds[0])
        if others:
            torch.get_device_module(device).manual_seed(seeds[0])  # of the current one of its kind
        with _GaussianByRow(seeds, count):
            yield


class _GaussianByRow(TorchFunctionMode):
    def __init__(self, seeds: Sequence[int], count: int) -> None:
        self._streams, self._count = [torch.Generator().manual_seed(seed) for seed in seeds], count

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if _is_standard(func, kwargs or {}) and result.shape[:1] == (len(self._streams) * self._count,):
            shape = self._count, *result.shape[1:]
            result.copy_(torch.cat([torch.randn(shape, generator=stream) for stream in self._streams]))
        return result


def _is_standard(func: Callable[..., Any], kwargs: dict[str, Any]) -> bool:
    if func is torch.normal:
        return "size" in kwargs and (kwargs.get("mean"), kwargs.get("std")) == (0, 1)
    return func is torch.randn or func is torch.randn_like
