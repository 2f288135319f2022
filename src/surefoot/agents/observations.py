"""From an environment's raw observation to the flat numbers that were recorded."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from surefoot.agents.matching import Sizes, places
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Schema

_ANY_CAMERA = {"pixels", "image", "images", "img", "rgb", "camera", "frame", "observation"}


def observe(raw: Sequence[Any], layout: Schema, device: str = "cpu") -> Array:
    """(B, O) the numbers of each raw observation, and then the embeddings of the layout's cameras."""
    return with_cameras(np.array([flatten(observation, layout) for observation in raw]), raw, layout, device)


def with_cameras(numbers: Array, raw: Sequence[Any], layout: Schema, device: str = "cpu") -> Array:
    if not layout.cameras or numbers.shape[1] == layout.observation_dim:
        return numbers
    from surefoot.episodes.vision import embed

    frames = live_frames(raw, [camera.name for camera in layout.cameras])
    return np.hstack([numbers, *(embed(camera, frames[camera.name], device) for camera in layout.cameras)])


def live_frames(raw: Iterable[Any], cameras: Collection[str]) -> dict[str, Array]:
    """Copies of the images in each raw observation, under the names of the cameras that were recorded."""
    pictures = [images_of(observation) for observation in raw]
    return {
        name: np.array([own[_image_key(name, list(own), len(cameras))] for own in pictures])
        for name in cameras
    }


def flatten(observation: Any, layout: Schema) -> Array:
    """One float32 vector, without images. A dictionary's keys are matched to the layout's names."""
    if isinstance(observation, np.ndarray) and observation.dtype.kind == "f":
        return _single(observation)
    parts = _numbers(observation)
    if "" in parts:
        return parts[""]
    sizes = _sizes(parts)
    numbers = np.concatenate([np.empty(0, np.float32), *(parts[key] for key, _ in sizes)])
    return numbers if (order := places(sizes, layout.number_names)) is None else numbers[order]


def state_of(observation: Any, layout: Schema, device: str) -> Array:
    """One raw observation as the layout's finite numbers, embeddings included."""
    values, names = flatten(observation, layout), layout.observation_names
    if layout.cameras:
        values = with_cameras(values[None], [observation], layout, device)[0]
    if len(values) != len(names):
        raise SurefootError(f"The observation has {len(values)} numbers, and this agent needs {len(names)}.")
    require_finite(values, names, "The observation")
    return values


def unmatched_keys(observation: Any, layout: Schema) -> Sizes:
    """A dictionary's keys in their own order, if the layout has no names for them."""
    parts = _numbers(observation)
    if len(parts) < 2 or places(_sizes(parts), layout.number_names) is not None:
        return ()
    return tuple((key, len(part)) for key, part in parts.items())


def images_of(observation: Any) -> dict[str, Array]:
    return {key or "pixels": value for key, value in _leaves(observation) if _is_image(value)}


def observation_names(observation: Any) -> tuple[str, ...]:
    """A name for each number of a flattened observation."""
    parts = sorted(_numbers(observation).items(), key=lambda part: part[0])
    return tuple(f"{feature_name(key)}[{i}]" for key, values in parts for i in range(len(values)))


def layout_of(observation: Any, action_size: int) -> Schema:
    actions = tuple(f"action[{i}]" for i in range(action_size))
    return Schema(observation_names=observation_names(observation), action_names=actions)


def feature_name(key: str) -> str:
    return f"observation.{key.removeprefix('observation.')}" if key else "observation"


def all_finite(values: Array) -> bool:
    return 0 not in np.isfinite(values).tobytes()  # a third of the time of `all`


def require_finite(observations: Array, names: tuple[str, ...], where: str) -> None:
    if not all_finite(observations):
        *row, column = np.argwhere(~np.isfinite(observations))[0]
        raise SurefootError(
            f"{where}: {names[column]} is {observations[*row, column]}, where a number is needed."
        )


def _leaves(observation: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(observation, Mapping):
        yield path, observation
        return
    for key, value in observation.items():
        yield from _leaves(value, f"{path}.{key}" if path else str(key))


def _is_image(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 3


@np.errstate(over="ignore")  # what is too large becomes infinity, which is then refused by name
def _single(values: Any) -> Array:
    return np.array(values, np.float32).ravel()


def _numbers(observation: Any) -> dict[str, Array]:
    """The parts that are numbers. Text in a dictionary, such as a prompt, is for a foreign policy to read."""
    parts = [(key, value) for key, value in _leaves(observation) if not (key and isinstance(value, str))]
    try:
        return {key: _single(value) for key, value in parts if not _is_image(value)}
    except (OverflowError, TypeError, ValueError) as error:
        raise SurefootError("An observation must be numbers, or a dictionary of them.") from error


def _image_key(camera: str, keys: list[str], cameras: int) -> str:
    """The image whose name ends as the camera's does, or the only one, if either name says no more."""
    own, *ends = (re.split(r"[./]", name)[-1] for name in (camera, *keys))
    alike = [key for key, end in zip(keys, ends, strict=True) if end == own]
    if len(alike) == 1 or (len(keys) == cameras == 1 and {own.lower(), ends[0].lower()} & _ANY_CAMERA):
        return (alike or keys)[0]
    raise SurefootError(
        f"The agent looks through the camera {camera}, and the observation has "
        f"{', '.join(keys) or 'no image'}. Give that image by name, as uint8 of shape (height, width, 3)."
    )


def _sizes(parts: Mapping[str, Array]) -> Sizes:
    return tuple(sorted((key, len(part)) for key, part in parts.items()))
