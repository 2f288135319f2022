"""Targets and losses, as pure functions. Decisions are numbered episode after episode."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from surefoot.base.types import Array

LABELS_DRAWN = 32  # M, for each question of `paired_brier_pg`


def n_step_targets(
    decisions: Array,
    outcomes: Array,
    remaining: Array,
    n: int,
    value: Callable[[Array], Array],
    discount: float = 1.0,
    unfinished: Array | None = None,
) -> Array:
    """The n-step target of each of `decisions`. No end is bootstrapped.

        y(t) = Y            if at most n decisions remain, counting t
        y(t) = V(t + n)     otherwise

    `outcomes` and `remaining` have an entry for every decision, and `value` gives V at those it is asked for.
    A `discount` multiplies y once for each decision spanned. An `unfinished` episode has no end, so its
    targets look no further than its last decision.
    """
    targets, left = outcomes[decisions].astype(np.float32), remaining[decisions]
    spans = np.minimum(n, left if unfinished is None else left - unfinished[decisions])
    if (goes_on := left > spans).any():
        targets[goes_on] = value((decisions + spans)[goes_on])
    return np.asarray(targets * discount**spans, np.float32)


def paired_brier_pg(logits: Tensor, targets: Tensor, uniforms: Tensor) -> Tensor:
    """(N,) a policy-gradient loss whose expected gradient is Brier's (NanoJev).

    The (N, M) `uniforms` draw M labels Aᵢ from each prediction p. With their counts c, and v = 2/(M(M−1)):

        rᵢ = (2/M)·[Aᵢ = Y] − v·(c[Aᵢ] − 1)        bᵢ = (2/M)·p[Y] − v·Σⱼ≠ᵢ p[Aⱼ]
        loss = −Σᵢ (rᵢ − bᵢ)·log p[Aᵢ]              with the bracket held constant

    A target y between 0 and 1 stands for Y = 1 with probability y.
    """
    draws, p, y = uniforms.shape[1], logits.detach().sigmoid()[:, None], targets[:, None]
    drawn, v = uniforms < p, 2 / (draws * (draws - 1))
    successes, chances = drawn.sum(dim=1, keepdim=True), torch.where(drawn, p, 1 - p)
    alike = torch.where(drawn, successes, draws - successes).to(p.dtype)
    credit = 2 / draws * torch.where(drawn, y, 1 - y) - v * (alike - 1)
    baseline = 2 / draws * (p * y + (1 - p) * (1 - y)) - v * (chances.sum(dim=1, keepdim=True) - chances)
    log_chances = logsigmoid(torch.where(drawn, logits[:, None], -logits[:, None]))
    return -((credit - baseline) * log_chances).sum(dim=1)


def outcome_losses(name: str, logits: Tensor, targets: Tensor, uniforms: Tensor | None = None) -> Tensor:
    """(N,) each question's loss. Only `paired_brier_pg` takes `uniforms`."""
    if name == "ce":
        return binary_cross_entropy_with_logits(logits, targets, reduction="none")
    if name == "brier":
        return 2 * (logits.sigmoid() - targets).square()
    assert uniforms is not None
    return paired_brier_pg(logits, targets, uniforms)


def mixed_loss(
    name: str,
    logits: Tensor,
    outcomes: Tensor,
    td_targets: Tensor,
    td_weight: float,
    weights: Tensor | None = None,
    uniforms: Tensor | None = None,
) -> Tensor:
    """(1 − w)·loss(Y) + w·loss(y_td): the mean over questions, or their sum under `weights`."""

    def total(targets: Tensor) -> Tensor:
        losses = outcome_losses(name, logits, targets, uniforms)
        return losses.mean() if weights is None else losses @ weights

    return (1 - td_weight) * total(outcomes) + td_weight * total(td_targets.detach())


def policy_losses(logits: Tensor, teaching: Tensor) -> Tensor:
    """(N,) cross-entropies against the teacher's (N, K) probabilities. A move not offered has logit −inf."""
    return -(teaching * logits.log_softmax(dim=1).masked_fill(teaching == 0, 0)).sum(dim=1)
