"""openpi's stock clients, which read no metadata. Each is known by its keys, and has its own needs."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.names import bare
from surefoot.policies.wrapped.keys import leaves


class Client(NamedTuple):
    name: str
    state: tuple[str, ...]  # the keys of its numbers, in their order
    cameras: Mapping[str, tuple[str, ...]]  # the key of each, and the other names that datasets have for it
    plays: int  # how many rows of a reply, unless it is told otherwise
    rows: int | None = None  # how many a reply must have, if it checks


_HIGH = {"images.cam_high": ("top",)}
_WRISTS = {"images.cam_left_wrist": ("left_wrist",), "images.cam_right_wrist": ("right_wrist",)}
SIMULATED_ALOHA = Client("ALOHA", ("state",), _HIGH, plays=10)
ALOHA = Client("ALOHA", ("state",), _HIGH | _WRISTS, plays=25)
DROID = Client(
    "DROID",
    ("observation/joint_position", "observation/gripper_position"),
    {
        "observation/exterior_image_1_left": ("exterior_1_left",),
        "observation/wrist_image_left": ("wrist_left",),
    },
    plays=8,
    rows=10,
)
LIBERO = Client(
    "LIBERO",
    ("observation/state",),
    {
        "observation/image": ("agentview_image", "agentview_rgb"),
        "observation/wrist_image": ("image2", "robot0_eye_in_hand_image", "eye_in_hand_rgb"),
    },
    plays=5,
)


def recognise(request: Mapping[Any, Any]) -> Client | None:
    with suppress(RecursionError):
        keys = leaves(request).keys()
        known = ALOHA, SIMULATED_ALOHA, DROID, LIBERO
        return next((client for client in known if keys >= {*client.state, *client.cameras}), None)
    return None


def translated(entries: dict[Any, Any], client: Client, agent: Agent) -> Any:
    """A request's observation as the agent's recordings had it."""
    parts, names = leaves(entries), agent.layout.number_names
    try:
        state = np.concatenate([np.asarray(parts[key], np.float32) for key in client.state], axis=None)
    except (OverflowError, TypeError, ValueError) as error:
        raise SurefootError(f"{' and '.join(client.state)} must be numbers.") from error
    read = agent.policy.cameras
    recorded = agent.policy.recorded
    features = [name.partition("[")[0] for name in (recorded.statistics if recorded else names)]
    apart = all(any(bare(key) in name for name in features) for key in client.state) and len(client.state) > 1
    if read is None:  # a callable or a server, whose needs show only in the recordings that it was tried on
        if names and not agent.layout.cameras and not any(name.startswith("observation.") for name in names):
            return state
        return entries | ({"observation.state": state} if client is DROID and names and not apart else {})
    wanted = dict.fromkeys([*(camera.name for camera in agent.layout.cameras), *agent.cameras]) | dict(read)
    images = {key: value for key, value in parts.items() if isinstance(value, np.ndarray) and value.ndim == 3}
    observation: dict[str, Any] = {f"observation.{bare(key)}": parts[key] for key in client.state}
    observation = observation if apart else {"observation.state": state}
    for key, image in images.items():
        known_as = _last(key), *client.cameras.get(key, ())
        name = next((name for own in known_as for name in wanted if _last(name) == own), None)
        if name is None and len(wanted) == len(images) == 1:
            name = next(iter(wanted))
        observation[name or key] = restored(image, wanted[name]) if name else image
    return observation


def restored(image: Any, size: tuple[int, int] | None) -> Any:
    """With channels last, less the black bars with which a client makes it square, and at any given size."""
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.ndim == 3):
        return image
    if 3 not in image.shape[::2] or not image.size:
        return image
    image = image if image.shape[-1] == 3 else np.moveaxis(image, 0, -1)
    if image.shape[0] != image.shape[1] or image.shape[:2] == size:
        return image
    if size is None or size[0] != size[1]:
        image = _without_bars(image)
    if size and abs(image.shape[0] / image.shape[1] - size[0] / size[1]) < 0.02:  # or it is another camera
        return np.array(Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR))
    return image


def _without_bars(image: Array) -> Array:
    lit = [np.flatnonzero(image.any(axis=others)) for others in ((1, 2), (0, 2))]
    if not len(lit[0]):
        return image
    (top, bottom), (left, right) = ((int(each[0]), len(image) - 1 - int(each[-1])) for each in lit)
    centred = bottom - top in (0, 1) and right - left in (0, 1) and not (bottom and right)
    return image[top : len(image) - bottom, left : len(image) - right] if centred else image


def _last(name: str) -> str:
    return re.split("[./]", name)[-1]
