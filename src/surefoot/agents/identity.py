"""An agent's identity: a hash of its settings and weights, by which episodes and forecasters name it.

Stored hashes must hold in every release, so the hash never asks what a default is. It reads every setting,
less those at the values below. These never change. A new setting joins them with the value at which agents
play as they did without it.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

from surefoot.agents.config import Playing
from surefoot.base.types import Settings, Weights
from surefoot.critics.settings import CriticSettings, Training
from surefoot.episodes.cameras import Camera
from surefoot.episodes.model import Schema
from surefoot.features.actions import Actions
from surefoot.features.encoder import Encoder
from surefoot.features.features import Feature
from surefoot.policies.policy import FlowSettings, KernelSettings

# fmt: off
_UNSAID: dict[type, dict[str, Any]] = {
    Playing: {
        "executor": "commit", "candidates": 1, "epsilon": 0, "spread": 0, "spread_on_hardware": False,
        "delay": 0, "background": False, "controller": None,
    },
    Encoder: {"chunk_frame": None, "relations": None},
    Schema: {"fps": None, "action_limits": None, "cameras": ()},
    Camera: {
        "encoder": "facebook/dinov2-small", "pixels": 112, "grain": 8, "layers": 6, "grid": 4,
        "checksum": None,
    },
    Actions: {"anchors": (), "plant": None, "step_size": (), "route_size": (), "grippers": ()},
    Feature: {
        "minus": (), "point": (), "change": False, "frame": None, "angle": False, "squash": None,
        "unit": None, "length": False,
    },
    KernelSettings: {
        "head": "kernel", "length": 40, "bandwidth": None, "neighbours": None, "plan": "mean",
        "temperature": 1, "route_tags": False,
    },
    FlowSettings: {
        "head": "flow", "length": 16, "width": 128, "blocks": 3, "euler_steps": 4, "temperature": 0.4,
        "pace": 1, "updates": None,
    },
    CriticSettings: {
        "width": 128, "layers": 3, "patience": None, "alarm": None, "selected_step": 0, "policies": (),
        "seen": (), "experience": None, "source": None,
    },
    Training: {
        "td_n_step": 3, "td_weight": 1, "target_update_every": 25, "loss": "ce", "steps": None,
        "eval_every": None, "batch_questions": 256, "learning_rate": 1e-3, "weight_decay": 0.01, "seed": 0,
    },
}
# fmt: on


def identity_of(settings: Iterable[Settings], task: str, weights: Iterable[Weights]) -> str:
    described = "".join(part.model_dump_json(exclude=_left_out(part)) for part in settings) + task
    digest = hashlib.sha256(described.encode())
    for arrays in weights:
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
    return digest.hexdigest()[:16]


def _left_out(value: Any) -> dict[Any, Any]:
    """The unsaid fields at any depth, as pydantic's `exclude` takes them."""
    if isinstance(value, tuple) and value and isinstance(value[0], Settings):
        return dict(enumerate(map(_left_out, value)))
    if not isinstance(value, Settings):
        return {}
    unsaid = _UNSAID.get(type(value), {})
    return {name: (name, part) in unsaid.items() or _left_out(part) for name, part in value}
