"""Open-loop executors. `Commit` is also the base class, and defines the calls made at each step:

due -> request -> mismatch -> start -> command           the middle three only for the rows that are due
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.encoding.encoder import Encoder
from surefoot.policies.proposer import KernelSettings, Proposal, Proposer, Request


@dataclass(frozen=True)
class Stage:
    """What an executor works with."""

    encoder: Encoder
    size: int  # episodes played side by side
    horizon: int
    longest: int  # the most steps that a chunk can have
    low: Array  # (A,) the action space
    high: Array
    spare: int = 0  # steps to keep past the horizon, to play while the next chunk is awaited


class Commit:
    """Play `horizon` steps of the chunk, then decide again."""

    usual_horizon: ClassVar[int | None] = None  # None: the horizon advised for the agent
    lookahead: ClassVar[int] = 0  # the steps of a chunk that it reads beyond the horizon
    open_loop: ClassVar[bool] = True  # whether the commands of a whole horizon are known at its start
    steady: ClassVar[bool] = True  # whether it decides exactly once a horizon

    def __init__(self, stage: Stage) -> None:
        self.stage, self.actions = stage, stage.encoder.actions
        self.length = min(stage.horizon + stage.spare + self.lookahead, stage.longest)
        self.chunks = np.zeros((stage.size, self.length, len(stage.low)), np.float32)
        self.ages = np.zeros(stage.size, np.int64)  # steps played of the chunk in force
        self.terms = np.zeros(stage.size, np.int64)  # steps to play of it; 0 before the first

    @classmethod
    def check(cls, encoder: Encoder, proposer: Proposer) -> None:
        """Refuse an agent that this executor cannot serve."""

    def due(self, observations: Array) -> Array:
        """(B,) which rows decide at this step."""
        return np.asarray(self.ages >= self.terms)

    def request(self, rows: Array) -> Request:
        """The least that it needs from the proposer."""
        return Request(1, self.length)

    def mismatch(self, rows: Array, chunks: Array) -> Array | None:
        """(rows, K) how badly each candidate suits it, or None if all are alike."""
        return None

    def start(self, rows: Array, observations: Array, proposal: Proposal, played: Array) -> None:
        self.chunks[rows] = proposal.chunks[np.arange(len(rows)), played, : self.length]
        self.ages[rows], self.terms[rows] = 0, self.stage.horizon

    def command(self, observations: Array) -> Array:
        """(B, A) this step's commands."""
        commands = np.clip(self._steer(observations), self.stage.low, self.stage.high, dtype=np.float32)
        self.ages += 1
        return np.asarray(commands)

    def _steer(self, observations: Array) -> Array:
        return step_of(self.chunks, self.ages)


class Hold(Commit):
    """Keep to the route drawn first, and read its mean plan again every `horizon` steps."""

    usual_horizon = 1

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._routes = np.full(stage.size, -1)

    @classmethod
    def check(cls, encoder: Encoder, proposer: Proposer) -> None:
        if not (isinstance(proposer.settings, KernelSettings) and proposer.settings.route_tags):
            raise SurefootError(
                "The executor hold keeps to a tagged route, and this agent has no tags. "
                "Fit a kernel head with --route-tags, or use coherent, which needs none."
            )

    def request(self, rows: Array) -> Request:
        return Request(1, self.length, routes=self._routes[rows])

    def start(self, rows: Array, observations: Array, proposal: Proposal, played: Array) -> None:
        super().start(rows, observations, proposal, played)
        self._routes[rows] = proposal.routes[np.arange(len(rows)), played]


class Ensemble(Commit):
    """ACT's temporal ensembling: decide at every step, and average what the last `horizon` chunks say.

    The i-th oldest weighs exp(−0.01·i) (Zhao et al., 2023). At a fork this averages across routes.
    """

    usual_horizon = 12
    open_loop = steady = False

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._sums = np.zeros(self.chunks.shape)  # for this step and each after it
        self._masses, self._counts = np.zeros((2, self.length, 1))

    def due(self, observations: Array) -> Array:
        return np.ones(self.stage.size, bool)

    def _steer(self, observations: Array) -> Array:
        weights = np.exp(-0.01 * self._counts)
        sums, masses = self._sums + weights * self.chunks, self._masses + weights
        self._sums[:, :-1], self._masses[:-1], self._counts[:-1] = (
            sums[:, 1:],
            masses[1:],
            self._counts[1:] + 1,
        )
        return np.asarray(sums[:, 0] / masses[0])


def require_known_actions(encoder: Encoder, what: str) -> None:
    if encoder.is_blank:
        raise SurefootError(
            f"{what} needs to know what the actions mean. Wrap the policy with --data DEMONSTRATIONS."
        )


def step_of(sequences: Array, steps: Array) -> Array:
    """Each row's own step of (B, L, ...) sequences, or its last."""
    return np.asarray(sequences[np.arange(len(steps)), np.minimum(steps, sequences.shape[1] - 1)])
