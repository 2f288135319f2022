"""Making or opening a policy by its settings, importing only the library that it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.base.importing import require_trusted
from surefoot.base.weights import read_weights
from surefoot.features.encoder import Encoder
from surefoot.policies.moves import MODEL, ModelMoves
from surefoot.policies.policy import (
    WEIGHTS,
    FlowSettings,
    HeadSettings,
    KernelSettings,
    MlpSettings,
    MovesSettings,
    OwnSettings,
    Policy,
    WrappedSettings,
)
from surefoot.policies.wrapped.head import WrappedPolicy
from surefoot.policies.wrapped.sources import open_policy

if TYPE_CHECKING:
    from surefoot.policies.flow import FlowHead
    from surefoot.policies.mlp import MlpHead
    from surefoot.policies.own import OwnPolicy


def restore_policy(settings: HeadSettings, encoder: Encoder, folder: Path, device: str) -> Policy:
    if isinstance(settings, MovesSettings):
        from surefoot.critics.games.model import load_game_model

        return ModelMoves(load_game_model(folder / MODEL, device))
    weights = read_weights(folder / WEIGHTS)
    if isinstance(settings, WrappedSettings):
        return WrappedPolicy(
            settings, open_policy(require_trusted(settings.source), settings.task, device, settings.key_map)
        )
    if isinstance(settings, KernelSettings):
        from surefoot.policies.kernel import KernelHead

        return KernelHead(settings, encoder, weights)
    policy = new_network(settings, encoder, 0, device)
    policy.load(weights)
    return policy.eval()


def new_network(
    settings: FlowSettings | MlpSettings | OwnSettings, encoder: Encoder, seed: int, device: str
) -> "FlowHead | MlpHead | OwnPolicy":
    from surefoot.base.networks import pick_device, seeded
    from surefoot.policies.flow import FlowHead
    from surefoot.policies.mlp import MlpHead
    from surefoot.policies.own import OwnPolicy

    with seeded(seed):
        if isinstance(settings, OwnSettings):
            return OwnPolicy(settings, encoder.layout).to(pick_device(device))
        policy = (
            FlowHead(settings, encoder) if isinstance(settings, FlowSettings) else MlpHead(settings, encoder)
        )
    return policy.to(pick_device(device))
