"""Fit or restore a head by its settings, importing only the library that it needs."""

from surefoot.base.types import Weights
from surefoot.encoding.encoder import Encoder
from surefoot.episodes.model import Episodes
from surefoot.policies.foreign.head import ForeignHead
from surefoot.policies.foreign.sources import open_policy, require_trusted
from surefoot.policies.proposer import FlowSettings, ForeignSettings, HeadSettings, KernelSettings, Proposer


def fit_head(
    settings: KernelSettings | FlowSettings, encoder: Encoder, episodes: Episodes, seed: int, device: str
) -> Proposer:
    if isinstance(settings, KernelSettings):
        from surefoot.policies.kernel import fit_kernel

        return fit_kernel(episodes, encoder, settings, seed)
    from surefoot.policies.flow import fit_flow

    return fit_flow(episodes, encoder, settings, seed, device)


def restore_head(settings: HeadSettings, encoder: Encoder, weights: Weights, device: str) -> Proposer:
    if isinstance(settings, ForeignSettings):
        require_trusted(settings.source)
        return ForeignHead(settings, open_policy(settings.source, settings.task, device, settings.key_map))
    if isinstance(settings, KernelSettings):
        from surefoot.policies.kernel import KernelHead

        return KernelHead(settings, encoder, weights)
    from surefoot.policies.flow import FlowHead

    return FlowHead.restore(settings, encoder, weights, device)
