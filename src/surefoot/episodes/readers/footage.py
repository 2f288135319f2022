"""A recording's cameras: which of them to use, and their frames as RGB images."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.limits import check_pixels
from surefoot.base.types import Array
from surefoot.episodes.readers.columns import listed, matching

Stream: TypeAlias = Callable[[str], Iterator[Array]]  # from an episode's name to a feature at each step

_CHANNELS = (1, 3, 4)
_SMALLEST_SIDE = 16  # anything smaller is a grid of symbols, or a list of points


@dataclass(frozen=True)
class Footage:
    """One camera. Nothing is read until one of these is called with an episode's name."""

    frames: Stream  # each (H, W, 3) uint8
    content: Callable[[str], Iterable[bytes]]  # all that decides the frames, found without decoding them


def choose_cameras(
    asked: tuple[str, ...] | None, present: Collection[str], unusable: Mapping[str, str], source: Path
) -> list[str]:
    """The cameras that --camera asks for, in its order. `unusable` says what is wrong with the others."""
    words = [word.strip().lower() for word in asked or ()]
    if "none" in words:
        if len(set(words)) > 1:
            raise SurefootError("--camera none cannot go with another --camera. Give one or the other.")
        return []
    declared, chosen = [*present, *unusable], []
    for word in asked or ():
        if word.strip().lower() == "all":
            chosen += declared
        elif found := matching(word, declared) or matching(f"*.{word}", declared):
            chosen += found
        else:
            raise SurefootError(f"{source} has no camera {word!r} (--camera). It has: {listed(declared)}.")
    for name in chosen:
        if name in unusable:
            raise SurefootError(
                f"The camera {name} cannot be used: {unusable[name]}. Name others with --camera."
            )
    return list(dict.fromkeys(chosen))


def left_out(cameras: Collection[str]) -> list[str]:
    """A note, if any are."""
    note = f"Cameras left out: {listed(cameras)}. A choice made by sight will look like a fork."
    return [note] if cameras else []


def is_image(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> bool:
    """Whether one step of a feature is a picture. Depth maps, with one channel of floats, are not."""
    if len(shape) == 2:
        return dtype == np.uint8 and min(shape) >= 2 * _SMALLEST_SIDE
    if len(shape) != 3:
        return False
    *sides, channels = shape if shape[-1] in _CHANNELS else shape[::-1]
    colours = _CHANNELS if dtype == np.uint8 else (3,)
    return dtype.kind in "iuf" and channels in colours and min(sides) >= _SMALLEST_SIDE


def as_rgb(image: Array) -> Array:
    """(H, W, 3) uint8, from grey or colour, with channels first or last, in 0–255 or in 0–1."""
    image = np.atleast_3d(image)
    if image.shape[-1] not in _CHANNELS:
        image = np.moveaxis(image, 0, -1)
    if image.dtype != np.uint8:
        if not 0 <= image.min() <= image.max() <= 255:
            raise ValueError(f"pixels run from {image.min():g} to {image.max():g}, not within 0 to 255")
        image = np.rint(image * 255 if image.dtype.kind == "f" and image.max() <= 1 else image)
    return np.ascontiguousarray(image[..., :3] if image.shape[-1] > 1 else image.repeat(3, -1), np.uint8)


def decode_image(encoded: bytes) -> Array:
    """A PNG or JPEG file's bytes as (H, W, 3) uint8."""
    with import_extra("PIL.Image", "cameras").open(io.BytesIO(encoded), formats=("PNG", "JPEG")) as image:
        check_pixels(image.width * image.height, "A camera")
        return np.array(image.convert("RGB"))
