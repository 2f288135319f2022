"""Frames to embeddings, by a frozen pretrained encoder. Recorded and live frames both pass through `embed`.

frame -> a square -> the encoder's map of features -> means over grid x grid regions -> a few channels of each

Control needs to know where things are, which a class token mostly forgets. Nothing is fitted to data, so the
embeddings of two recordings, or of a recording and a robot, can be compared.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.networks import pick_device
from surefoot.base.types import Array
from surefoot.episodes.cameras import DEFAULT_ENCODER, Camera

SIZE = 256


def camera_for(name: str, encoder: str = DEFAULT_ENCODER) -> Camera:
    return Camera(name=name, encoder=encoder, size=SIZE)


def embed(camera: Camera, images: Array, device: str = "cpu") -> Array:
    """(B, H, W, 3) uint8 frames to (B, size) float32."""
    if images.ndim != 4 or images.shape[-1] != 3 or images.dtype != np.uint8:
        raise SurefootError(
            f"A frame of {camera.name} is {images.dtype} of shape {images.shape[1:]}. "
            "Give uint8 of shape (height, width, 3)."
        )
    model = _load(camera.encoder, device)
    with torch.inference_mode():
        frames = torch.tensor(np.ascontiguousarray(images), device=model.device).permute(0, 3, 1, 2).float()
        squares = functional.interpolate(frames / 255, camera.pixels, mode="bilinear", antialias=True)
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        tokens = model(pixel_values=(squares - mean) / deviation).last_hidden_state
        side = camera.pixels // model.config.patch_size
        features = tokens[:, -(side**2) :].mT.unflatten(2, (side, side))
        regions: Tensor = functional.adaptive_avg_pool2d(features, camera.grid).flatten(2).mT
    channels = camera.size // camera.grid**2
    mixing = np.random.RandomState(0).standard_normal((regions.shape[-1], channels))
    mixed = regions.cpu().numpy() @ mixing / math.sqrt(len(mixing))
    return np.asarray(mixed, np.float32).reshape(len(images), camera.size)


@cache
def _load(encoder: str, device: str) -> Any:
    model = import_extra("transformers", "cameras").AutoModel.from_pretrained(encoder, use_safetensors=True)
    return model.to(pick_device(device)).eval()
