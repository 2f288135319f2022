"""Smooth variations of a chunk, which give a critic something to choose among."""

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.types import Array
from surefoot.features.actions import Actions


def vary(chunks: Array, actions: Actions, spread: float, draws: Draws) -> Array:
    """Give each of the (B, K, L, A) chunks a steady push of up to `spread` recorded step sizes a step.

    No push leads outside the recorded range, or moves a gripper.
    """
    _, count, length, size = chunks.shape
    pushes = (2 * draws.uniform("variation", count, 1, size) - 1) * spread * np.array(actions.step_size)
    pushes[..., actions.grippers] = 0
    if actions.kind == "positions":
        pushes = pushes * np.arange(1, length + 1)[:, None]
    low, high = np.minimum(chunks, actions.low), np.maximum(chunks, actions.high)
    return np.asarray(np.clip(chunks + pushes, low, high), np.float32)
