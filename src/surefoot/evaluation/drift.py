"""Drift: how far a chunk, played blind, leaves the plant from where it meant to go."""

from collections.abc import Callable
from dataclasses import dataclass
from math import hypot, inf, sqrt

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.features.plant import Plant


@dataclass(frozen=True)
class DriftLaw:
    """Noise adds up as √H, and a wrong gain as H. Any one unit of length will do."""

    noise: float  # the root mean square of one step's
    gain: float  # against the plant that the plans were made for
    travel: float  # in one step

    def rms(self, horizon: float) -> float:
        """drift² = noise²·H + ((1 − gain)·travel·H)²"""
        return hypot(self.noise * sqrt(horizon), (1 - self.gain) * self.travel * horizon)

    def reach(self, horizon: float) -> float:
        """|1 − gain|·travel·H + 2·noise·√H, which drift seldom exceeds."""
        return abs(1 - self.gain) * self.travel * horizon + 2 * self.noise * sqrt(horizon)

    def budget(self, room: float) -> float:
        """The H whose reach fills the room. Infinite where nothing drifts."""
        root = self.noise + sqrt(self.noise**2 + abs(1 - self.gain) * self.travel * room)
        return (room / root) ** 2 if root > 0 else inf


def drift_law(recorded: Plant, actual: Plant, commands: Array) -> DriftLaw:
    """The law, in the observation's units, for (N, A) commands made for one plant and sent to another."""
    meant, made = recorded.moves(commands), actual.moves(commands)
    energy = float(np.square(meant).sum())
    return DriftLaw(hypot(*actual.noise), float((meant * made).sum()) / energy, sqrt(energy / len(commands)))


def measured_drift(
    played: Episodes, plant: Plant, horizon: int, point: Callable[[Array], Array] = np.asarray
) -> float:
    """The root mean square distance from the intended pose, at the end of each whole chunk that was played.

    `point` maps poses to what is measured, such as the tip of an arm.
    """
    starts = np.flatnonzero((played.steps % horizon == 0) & (played.remaining > horizon))
    poses, sent = played.observations[:, plant.columns], played.actions[starts[:, None] + np.arange(horizon)]
    intended = poses[starts] + plant.moves(sent.sum(axis=1))
    reached = intended + plant.wrapped(poses[starts + horizon] - intended)
    return float(np.sqrt(np.square(point(reached) - point(intended)).sum(axis=1).mean()))
