"""Cameras' frames, for a model that has its own encoder. It names them, each with the size that it reads."""

from collections.abc import Iterable, Mapping
from tempfile import TemporaryFile
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.types import Array
from surefoot.episodes.names import listed

Cameras: TypeAlias = Mapping[str, tuple[int, int]]  # the height and width of each
NO_CAMERAS: Cameras = MappingProxyType({})


def cameras_of(model: Any) -> Cameras:
    """Those that a user's class, or one made of it, declares."""
    declared = getattr(model, "cameras", NO_CAMERAS)
    if not isinstance(declared, Mapping) or not all(map(_is_size, declared.values())):
        raise SurefootError(
            f"A model's cameras are {declared!r:.80}. Give each name its height and width, such as "
            'cameras = {"observation.images.top": (96, 128)}.'
        )
    return dict(declared)


def as_frames(name: str, images: Array, size: tuple[int, int] | None = None) -> Array:
    """(B, H, W, 3) uint8, from channels first or last. Recorded and live frames both pass through here."""
    if images.ndim == 4 and images.shape[1] == 3 and images.shape[-1] > 4:
        images = np.moveaxis(images, 1, -1)
    if images.ndim != 4 or images.shape[-1] != 3 or images.dtype != np.uint8 or not images.size:
        raise SurefootError(
            f"A frame of {name} is {images.dtype} of shape {images.shape[1:]}. "
            "Give uint8 of shape (height, width, 3)."
        )
    if size is None or size == images.shape[1:3]:
        return images
    pillow = import_extra("PIL.Image", "cameras")
    return np.array([pillow.fromarray(image).resize(size[::-1], pillow.BILINEAR) for image in images])


def frames_in(observation: Mapping[str, Array], cameras: Cameras, where: str) -> dict[str, Array]:
    """Each camera's frames, at its size."""
    if missing := [name for name in cameras if name not in observation]:
        raise SurefootError(
            f"The model reads the frames of {listed(missing)}, and {where} has only "
            f"{listed(list(observation))}. Name each camera in full, as it was recorded."
        )
    return {name: as_frames(name, observation[name], size) for name, size in cameras.items()}


def on_disk(steps: Iterable[Mapping[str, Array]], cameras: Cameras, source: str) -> dict[str, Array]:
    """Each camera's frames at these steps, decoded once and mapped from a file that goes when they do."""
    try:
        with TemporaryFile() as file:
            for step in steps:
                frames = frames_in({name: values[None] for name, values in step.items()}, cameras, source)
                file.writelines(frame.tobytes() for frame in frames.values())
            file.flush()
            table = np.memmap(file, [(name, np.uint8, (*size, 3)) for name, size in cameras.items()], "r")
    except OSError as error:
        raise SurefootError(
            f"Cannot keep the frames of {source}: {error}. Set TMPDIR to a folder that has room."
        ) from error
    return {name: np.asarray(table[name]) for name in cameras}


def _is_size(size: Any) -> bool:
    return isinstance(size, tuple) and [isinstance(side, int) and side > 0 for side in size] == [True, True]
