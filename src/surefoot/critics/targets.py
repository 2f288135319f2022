"""Targets and losses, as pure functions. Decisions are numbered episode after episode."""

from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from surefoot.base.types import Array


def n_step_targets(
    decisions: Array, outcomes: Array, remaining: Array, n: int, value: Callable[[Array], Array]
) -> Array:
    """The n-step target of each of `decisions`. There is no discount, and no end is bootstrapped.

        y(t) = Y            if at most n decisions remain, counting t
        y(t) = V(t + n)     otherwise

    `outcomes` and `remaining` have an entry for every decision, and `value` gives V at those it is asked for.
    """
    targets = outcomes[decisions].astype(np.float32)
    goes_on = remaining[decisions] > n
    if goes_on.any():
        targets[goes_on] = value(decisions[goes_on] + n)
    return targets


def expected_value(probabilities: Array, rows: Array, q: Callable[[Array], Array]) -> Array:
    """V = Σₐ π(a)·Q(a) for (N, K) recorded probabilities. `q` sees only the `rows` that had a chance."""
    values, possible = np.zeros(probabilities.shape), probabilities > 0
    values[possible] = q(rows[possible])
    return np.asarray((probabilities * values).sum(axis=1))


def brier(logits: Tensor, targets: Tensor) -> Tensor:
    """2·(Q − y)²: the squared error over both classes, success and failure."""
    return 2 * (logits.sigmoid() - targets).square().mean()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "brier": brier,
    "ce": binary_cross_entropy_with_logits,
}


def mixed_loss(name: str, logits: Tensor, outcomes: Tensor, td_targets: Tensor, td_weight: float) -> Tensor:
    """(1 − w)·loss(Y) + w·loss(y_td)."""
    loss = LOSSES[name]
    return (1 - td_weight) * loss(logits, outcomes) + td_weight * loss(logits, td_targets.detach())
