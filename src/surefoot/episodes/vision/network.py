"""The frozen encoder itself."""

import inspect
import json
import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from surefoot.base.errors import import_extra
from surefoot.base.limits import read_text
from surefoot.base.networks import pick_device, quiet_transformers
from surefoot.base.types import Array
from surefoot.episodes.cameras import Camera
from surefoot.episodes.vision.checkpoint import Checkpoint, Colours, cannot_open

_ARCHITECTURES = ("dinov2", "dinov2_with_registers", "vit", "resnet")
_DERIVED = {"stage_names", "out_features", "out_indices"}  # which only a backbone reads


class FrozenEncoder(nn.Module):
    def __init__(self, model: Any, colours: Colours) -> None:
        super().__init__()
        self.model, self.colours = model.eval().requires_grad_(False), colours

    @torch.inference_mode()
    def embed(self, images: Array, camera: Camera) -> Array:
        return self.forward(images, camera).numpy()

    def forward(self, images: Array, camera: Camera) -> Tensor:
        """(B, size) embeddings of (B, H, W, 3) frames."""
        features = self.features(images, camera).cpu()  # MPS pools only sizes that the grid divides
        regions = functional.adaptive_avg_pool2d(features, camera.grid).flatten(1)
        projection = _fixed_noise(regions.shape[1], camera.size)  # keeps distances, roughly
        return regions @ projection / math.sqrt(len(projection))

    def features(self, images: Array, camera: Camera) -> Tensor:
        """(B, channels, rows, columns)"""
        frames, pixels = torch.from_numpy(np.array(images, order="C")).permute(0, 3, 1, 2), camera.pixels
        squares = functional.interpolate(frames, pixels, mode="bilinear", antialias=True)
        squares = (squares + camera.grain * _fixed_noise(3, pixels, pixels)) / 255
        mean, deviation = torch.tensor([self.colours.image_mean, self.colours.image_std])[..., None, None]
        resizing = {"interpolate_pos_encoding"} & set(inspect.signature(self.model.forward).parameters)
        scaled = ((squares - mean) / deviation).to(self.model.device)
        hidden: Tensor = self.model(pixel_values=scaled, **dict.fromkeys(resizing, True)).last_hidden_state
        if hidden.ndim == 4:
            return hidden
        side = pixels // self.model.config.patch_size  # class and register tokens come before the patches
        return hidden[:, -(side**2) :].mT.reshape(len(images), -1, side, side)


@cache
def load_network(checkpoint: Checkpoint, layers: int, device: str) -> FrozenEncoder:
    """A transformer stops after `layers`. A convolutional network runs whole."""
    transformers, chosen = import_extra("transformers", "cameras"), pick_device(device)
    try:
        with quiet_transformers("cameras"):
            config = _config(transformers, checkpoint.folder)
            if hasattr(config, "num_hidden_layers"):
                config.num_hidden_layers = min(layers, config.num_hidden_layers)
            files = sorted(checkpoint.folder.glob("*.safetensors"))
            weights = {name: values for file in files for name, values in load_file(file).items()}
            model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
                None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
            )
        if missing := [key for key in sorted(report["missing_keys"]) if not key.startswith("pooler.")]:
            raise ValueError(f"it has no weights for {missing[0]}")
        network = FrozenEncoder(model.to(chosen), checkpoint.colours)
        network.features(np.zeros((1, 8, 8, 3), np.uint8), Camera(name="trial", size=1))
    except (
        OSError,
        ValueError,
        TypeError,
        AttributeError,
        ImportError,
        RuntimeError,
        SafetensorError,
    ) as error:
        raise cannot_open(checkpoint.name, error) from error
    return network


def _config(transformers: Any, folder: Path) -> Any:
    """Only the architecture's own settings. Others can name code, kernels or further files to load."""
    stated = dict(json.loads(read_text(folder / "config.json")))
    if (kind := stated.get("model_type")) not in _ARCHITECTURES:
        raise ValueError(f"it is a {kind}")
    own = transformers.AutoConfig.for_model(kind).to_dict().keys() - transformers.PreTrainedConfig().to_dict()
    settings = {key: stated[key] for key in own & stated.keys() - _DERIVED}
    return transformers.AutoConfig.for_model(kind, **settings)


@cache
@torch.inference_mode(False)  # so that a gradient may pass it
def _fixed_noise(*shape: int) -> Tensor:
    """Standard normal. NumPy promises that RandomState's numbers never change."""
    return torch.from_numpy(np.random.RandomState(0).standard_normal(shape)).float()
