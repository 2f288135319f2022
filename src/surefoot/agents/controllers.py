"""Controllers: from candidates and their scores to the probability of playing each."""

import numpy as np

from surefoot.base.types import Array


def sample(allowed: Array) -> Array:
    """(B, K) chances in proportion to `allowed`: even, for candidates that are draws from the policy."""
    return np.asarray(allowed / allowed.sum(axis=1, keepdims=True))


def q_greedy(allowed: Array, scores: Array) -> Array:
    """(B, K) certainty for the best allowed candidate. A tie goes to the first."""
    best = np.where(allowed, scores, -np.inf).argmax(axis=1, keepdims=True)
    return np.asarray(np.arange(allowed.shape[1]) == best, float)


def explore(probabilities: Array, epsilon: float, offered: Array | None = None) -> Array:
    """Spread ε evenly over all K candidates, or over those that are offered."""
    if not epsilon:
        return probabilities
    chance = epsilon / int(probabilities.shape[1]) if offered is None else epsilon * sample(offered)
    return (1 - epsilon) * probabilities + chance


def pick(probabilities: Array, uniforms: Array) -> Array:
    """(B,) the candidate in whose stretch of the unit interval each uniform number falls."""
    cumulative = probabilities.cumsum(axis=1)
    return np.asarray((cumulative < uniforms[:, None] * cumulative[:, -1:]).sum(axis=1))
