"""Executors that decide often without dithering."""

import numpy as np

from surefoot.base.types import Array
from surefoot.control.executors.commit import Commit, Stage, require_known_actions, step_of
from surefoot.encoding.actions import ROUTE_RADIUS, ROUTE_STEPS
from surefoot.encoding.encoder import Encoder
from surefoot.policies.proposer import Proposal, Proposer, Request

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

    @classmethod
    def check(cls, encoder: Encoder, proposer: Proposer) -> None:
        require_known_actions(encoder, f"The executor {cls.__name__.lower()}")

    def request(self, rows: Array) -> Request:
        return Request(_CANDIDATES, self.length)

    def mismatch(self, rows: Array, chunks: Array) -> Array:
        ahead = np.arange(min(ROUTE_STEPS, self.length))
        steps = self.ages[rows, None] + ahead
        old = self.chunks[rows[:, None], np.minimum(steps, self.length - 1)]
        says = _DECAY**ahead * (steps < self.length) * (self.terms[rows, None] > 0)
        gaps = np.linalg.norm((chunks[:, :, : len(ahead)] - old[:, None]) * self.actions.route_units, axis=3)
        return np.asarray((gaps * says[:, None]).sum(axis=2))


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
        left = np.linalg.norm(misses * self.actions.route_units, axis=1) > _OFF_PLAN[self.actions.kind]
        return np.asarray(super().due(observations) | left)

    def mismatch(self, rows: Array, chunks: Array) -> Array:
        """Only whether each leaves the route: within it, the one that corrects least has no merit."""
        gaps = super().mismatch(rows, chunks)
        return np.asarray(gaps > np.quantile(gaps, _LEAST_SHARE, axis=1, keepdims=True) + _SAME_ROUTE, float)

    def start(self, rows: Array, observations: Array, proposal: Proposal, played: Array) -> None:
        super().start(rows, observations, proposal, played)
        ends = self.actions.destinations(observations, proposal.chunks)
        apart = np.linalg.norm(ends - step_of(ends, played)[:, None], axis=2).max(axis=1)
        self.terms[rows] = np.where(apart > ROUTE_RADIUS, self.stage.horizon, 1)
        self._origins[rows], self._travel[rows] = (
            observations,
            self.actions.travel(observations, self.chunks[rows]),
        )
