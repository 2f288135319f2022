"""From raw observations, in any of their usual forms, to the tensors that a LeRobot policy takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.policies.wrapped.keys import leaves

_GYM_NAMES = {"agent_pos": "observation.state", "pixels": "observation.image"}


@dataclass(frozen=True)
class Inputs:
    """What a policy reads, under the names that its model has for them."""

    numbers: dict[str, int]  # sizes
    cameras: dict[str, tuple[int, int, int]]  # height, width, channels
    renamed: Mapping[str, str]  # from the dataset's names to the model's
    adapts: bool  # whether it resizes images, and masks absent cameras, by itself
    trained: Sequence[str] = ()  # the cameras that its data had, if that is known

    def example(self) -> dict[str, Array]:
        numbers: dict[str, Array] = {name: np.zeros(size) for name, size in self.numbers.items()}
        return numbers | {name: np.zeros(shape, np.uint8) for name, shape in self.cameras.items()}

    def batch(self, observations: Sequence[Any], device: torch.device) -> dict[str, Tensor]:
        """(B, size) numbers and (B, C, H, W) images, those in colour scaled to between 0 and 1."""
        frames, batch = [self._frame(observation) for observation in observations], {}
        for name in frames[0]:
            values = torch.from_numpy(np.stack([frame[name] for frame in frames])).to(device)
            if name in self.cameras:
                values = values.permute(0, 3, 1, 2).contiguous()
            batch[name] = values / 255 if values.dtype == torch.uint8 else values
        return batch

    def _frame(self, observation: Any) -> dict[str, Array]:
        given = self._named(observation) if isinstance(observation, Mapping) else self._split(observation)
        seen = [name for name in self.cameras if name in given]
        needed = [*self.numbers, *seen, *self._required(observation, seen)]
        if missing := [name for name in needed if name not in given]:
            has = ", ".join(leaves(observation)) if isinstance(observation, Mapping) else "only numbers"
            raise self._misfit(f"lacks {self.own_name(missing[0])}: it has {has or 'nothing'}")
        return {name: (self._image if name in seen else self._vector)(name, given[name]) for name in needed}

    def _required(self, observation: Any, seen: list[str]) -> Sequence[str]:
        """Those of its data. Where they are unknown, an unread image is taken for a misnamed camera."""
        if self.trained:
            return self.trained
        images = [value for value in leaves(observation).values() if len(getattr(value, "shape", ())) == 3]
        if self.adapts and seen and len(images) <= len(seen):
            return seen
        return self.real_cameras

    @property
    def real_cameras(self) -> Sequence[str]:
        return self.trained or [name for name in self.cameras if ".empty_camera_" not in name]

    def _named(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        """A dictionary in LeRobot's terms or in those of its Gymnasium environments."""
        features: dict[str, Any] = {}
        for key, value in observation.items():
            if key == "pixels" and isinstance(value, Mapping):
                features |= {f"observation.images.{camera}": image for camera, image in value.items()}
            elif key == "pixels" and len(self.cameras) == 1:
                features |= dict.fromkeys(self.cameras, value)
            else:
                features |= dict.fromkeys((key, _GYM_NAMES.get(key, f"observation.{key}")), value)
        return features | {new: features[old] for old, new in self.renamed.items() if old in features}

    def _split(self, observation: Any) -> dict[str, Array]:
        """A flat vector holds the numeric inputs one after another, and a bare image is the only camera's."""
        values = self._numeric("its vector", observation)
        if values.ndim == 3 and len(self.cameras) == 1:
            return dict.fromkeys(self.cameras, values)
        if values.size != sum(self.numbers.values()):
            raise self._misfit(f"is {values.size} numbers")
        parts = np.split(values.ravel(), np.cumsum(list(self.numbers.values()))[:-1])
        return dict(zip(self.numbers, parts, strict=True))

    def _vector(self, name: str, value: Any) -> Array:
        values = self._numeric(name, value).astype(np.float32).ravel()
        if len(values) != self.numbers[name]:
            raise self._misfit(f"has {len(values)} numbers in {self.own_name(name)}")
        return values

    def _image(self, name: str, value: Any) -> Array:
        """HWC, as a camera gives it. LeRobot's datasets give CHW floats, which are taken too."""
        image, shape = self._numeric(name, value), self.cameras[name]
        if image.ndim == 3 and image.shape[-1] != shape[-1] == image.shape[0]:
            image = np.moveaxis(image, 0, -1)
        if image.shape != shape and not (self.adapts and image.shape[2:] == shape[2:]):
            raise self._misfit(f"has {self.own_name(name)} of shape {np.shape(value)}")
        if image.dtype == np.uint8:
            return image
        if shape[-1] == 3 and image.max() > 1:
            raise self._misfit(f"has {self.own_name(name)} as {image.dtype} up to {image.max():g}")
        return image.astype(np.float32)

    def _numeric(self, name: str, value: Any) -> Array:
        try:
            values = np.asarray(value)
            return values if values.dtype.kind in "biuf" else values.astype(np.float32)
        except (TypeError, ValueError) as error:
            raise self._misfit(f"has something other than numbers in {self.own_name(name)}") from error

    def own_name(self, name: str) -> str:
        return next((old for old, new in self.renamed.items() if new == name), name)

    def _misfit(self, fault: str) -> SurefootError:
        needs = [f"{self.own_name(name)} ({size} numbers)" for name, size in self.numbers.items()]
        needs += [
            f"{self.own_name(name)} (a {'×'.join(map(str, self.cameras[name]))} uint8 image)"
            for name in self.real_cameras
        ]
        return SurefootError(f"The observation {fault}. The policy needs {', '.join(needs)}.")
