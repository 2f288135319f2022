"""Executors that decide often without dithering."""

import math

import numpy as np

from surefoot.agents.executors.commit import Commit, Stage, require_known_actions, step_of
from surefoot.base.compiled import compiled
from surefoot.base.types import Array
from surefoot.features.actions import ROUTE_RADIUS, ROUTE_STEPS
from surefoot.features.encoder import Encoder
from surefoot.policies.policy import Policy, Proposal, Request

_CANDIDATES = 16
_DECAY = 0.9  # of a step's say, against the step before
_SAME_ROUTE = 0.25  # in mismatch: about a route radius
_LEAST_SHARE = 0.25  # of the candidates, for a route to be worth keeping to
_OFF_PLAN = {"rates": 0.03, "positions": 0.5}  # of a route's travel; an arm always trails its target


class Coherent(Commit):
    """Prefer the candidates that continue the chunk in force.

    This is the backward term of bidirectional decoding (Liu et al., 2024): Σᵢ ρⁱ·|new[i] − old[age + i]|.
    One candidate is played as it stands, so two routes are never averaged.
    """

    usual_horizon = 1
    lookahead = ROUTE_STEPS
    open_loop = False

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._units = self.actions.route_units

    @classmethod
    def check(cls, encoder: Encoder, policy: Policy) -> None:
        require_known_actions(encoder, f"The executor {cls.__name__.lower()}")

    def request(self, rows: Array) -> Request:
        return Request(_CANDIDATES, self.length)

    def mismatch(self, rows: Array, chunks: Array) -> Array:
        gaps = np.zeros(chunks.shape[:2])
        _add_gaps(gaps, chunks, self.chunks, rows, self.ages, self.terms, self._units)
        return gaps


class Adaptive(Coherent):
    """Commit for up to `horizon` steps where the candidates fork, and for one step where they agree.

    It also decides again once the state leaves the plan, and then prefers the route that it was on.
    """

    usual_horizon = 12
    steady = False

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._origins = np.zeros((stage.size, stage.encoder.layout.observation_dim), np.float32)
        self._travel = np.zeros_like(self.chunks)

    def due(self, observations: Array) -> Array:
        if (travelled := self.actions.travelled(self._origins, observations)) is None:
            return super().due(observations)
        misses = self.actions.observed_part(step_of(self._travel, self.ages - 1) - travelled)
        left = np.linalg.norm(misses * self._units, axis=1) > _OFF_PLAN[self.actions.kind]
        return np.asarray(super().due(observations) | left)

    def mismatch(self, rows: Array, chunks: Array) -> Array:
        """Only whether each leaves the route: within it, the one that corrects least has no merit."""
        gaps = super().mismatch(rows, chunks)
        ranks, place = np.arange(gaps.shape[1]), _LEAST_SHARE * (gaps.shape[1] - 1)
        quantiles = np.einsum("bk,k->b", np.sort(gaps), np.maximum(1 - np.abs(ranks - place), 0))
        return np.asarray(gaps > quantiles[:, None] + _SAME_ROUTE, float)

    def start(self, rows: Array, observations: Array, proposal: Proposal, played: Array) -> None:
        super().start(rows, observations, proposal, played)
        ends = self.actions.destinations(observations, proposal.chunks)
        offsets = ends - step_of(ends, played)[:, None]
        forked = (np.einsum("bka,bka->bk", offsets, offsets) > ROUTE_RADIUS**2).any(axis=1)
        self.terms[rows], self._origins[rows] = np.where(forked, self.stage.horizon, 1), observations
        self._travel[rows] = self.actions.travel(observations, self.chunks[rows])


@compiled
def _add_gaps(
    gaps: Array, new: Array, old: Array, rows: Array, ages: Array, terms: Array, units: Array
) -> None:
    for i, row in enumerate(rows):
        age, steps = ages[row], min(ROUTE_STEPS, old.shape[1] - ages[row]) if terms[row] else 0
        for k in range(new.shape[1]):
            total, say = 0.0, 1.0
            for step in range(steps):
                square = np.float32(0)
                for axis in range(len(units)):
                    gap = (new[i, k, step, axis] - old[row, age + step, axis]) * units[axis]
                    square += gap * gap
                total, say = total + say * math.sqrt(square), say * _DECAY
            gaps[i, k] = total
