"""From an environment's raw observation to the flat numbers that were recorded."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.cameras import Camera
from surefoot.episodes.model import Schema

_RECORDED_AS = {"agent_pos": "state"}  # LeRobot's name for a key of its environments
_PREFIX = r"^obs(ervations?)?[._/]"


def observe(raw: Sequence[Any], layout: Schema) -> Array:
    """(B, O) the numbers of each raw observation, and then the embeddings of the layout's cameras."""
    return with_cameras(np.array([flatten(observation, layout) for observation in raw]), raw, layout)


def with_cameras(numbers: Array, raw: Sequence[Any], layout: Schema) -> Array:
    if not layout.cameras or numbers.shape[1] == layout.observation_dim:
        return numbers
    from surefoot.episodes.vision import embed

    pictures = [images_of(observation) for observation in raw]
    keys = [_image_key(camera, list(pictures[0]), len(layout.cameras)) for camera in layout.cameras]
    seen = [
        embed(c, np.array([own[key] for own in pictures]))
        for c, key in zip(layout.cameras, keys, strict=True)
    ]
    return np.hstack([numbers, *seen])


def flatten(observation: Any, layout: Schema) -> Array:
    """One float32 vector, without images. A dictionary's keys follow the layout, or else the alphabet."""
    if isinstance(observation, np.ndarray) and observation.dtype.kind == "f":
        return _single(observation)
    parts = _numbers(observation)
    if len(parts) == 1:
        return next(iter(parts.values()))
    keys = _order(tuple((key, len(part)) for key, part in parts.items()), layout.number_names)
    return np.concatenate([np.empty(0, np.float32), *(parts[key] for key in keys)])


def images_of(observation: Any) -> dict[str, Array]:
    return {key or "pixels": value for key, value in _leaves(observation) if _is_image(value)}


def observation_names(observation: Any) -> tuple[str, ...]:
    """A name for each number of a flattened observation."""
    parts = sorted(_numbers(observation).items(), key=lambda part: part[0])
    return tuple(f"{_feature_name(key)}[{i}]" for key, values in parts for i in range(len(values)))


def layout_of(observation: Any, action_size: int) -> Schema:
    actions = tuple(f"action[{i}]" for i in range(action_size))
    return Schema(observation_names=observation_names(observation), action_names=actions)


def _feature_name(key: str) -> str:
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


def _image_key(camera: Camera, keys: list[str], cameras: int) -> str:
    """The image whose name ends as the camera's does, or the only one."""
    alike = [key for key in keys if re.split(r"[./]", key)[-1] == re.split(r"[./]", camera.name)[-1]]
    if len(alike) == 1 or len(keys) == cameras == 1:
        return (alike or keys)[0]
    raise SurefootError(
        f"The agent looks through the camera {camera.name}, and the observation has "
        f"{', '.join(keys) or 'no image'}. Give that image by name, as uint8 of shape (height, width, 3)."
    )


@lru_cache(maxsize=32)
def _order(sizes: tuple[tuple[str, int], ...], names: tuple[str, ...]) -> list[str]:
    bare = [re.sub(_PREFIX, "", name.lower()) for name in names]
    places = {}
    for key, _ in sizes:
        stem = re.sub(_PREFIX, "", key.lower())
        pattern = rf"({re.escape(stem)}|{_RECORDED_AS.get(key, '$^')})($|\[|[._]?\d|\.)"
        if mentions := [i for i, name in enumerate(bare) if re.match(pattern, name)]:
            places[key] = mentions[0]
    if names and sum(size for key, size in sizes if key in places) == len(names):
        return sorted(places, key=places.__getitem__)
    return sorted(key for key, _ in sizes)
