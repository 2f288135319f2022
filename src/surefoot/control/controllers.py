"""Controllers: from candidates and their scores to the probability of playing each."""

import numpy as np

from surefoot.base.types import Array


def sample(allowed: Array) -> Array:
    """(B, K) even chances among the allowed candidates, which are draws from the policy already."""
    return np.asarray(allowed / allowed.sum(axis=1, keepdims=True))


def q_greedy(allowed: Array, scores: Array) -> Array:
    """(B, K) certainty for the best allowed candidate. A tie goes to the first."""
    return np.asarray(np.eye(allowed.shape[1])[np.where(allowed, scores, -np.inf).argmax(axis=1)])


def explore(probabilities: Array, epsilon: float) -> Array:
    """Spread ε evenly over all K candidates."""
    return (1 - epsilon) * probabilities + epsilon / int(probabilities.shape[1])


def pick(probabilities: Array, uniforms: Array) -> Array:
    """(B,) the candidate in whose stretch of the unit interval each uniform number falls."""
    cumulative = probabilities.cumsum(axis=1)
    return np.asarray((cumulative < uniforms[:, None] * cumulative[:, -1:]).sum(axis=1))
