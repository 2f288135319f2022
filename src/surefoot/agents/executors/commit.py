"""Open-loop executors. `Commit` is also the base class, and defines the calls made at each step:

due -> request -> mismatch -> start -> command           the middle three only for the rows that are due
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surefoot.base.compiled import compiled
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.features.encoder import Encoder
from surefoot.policies.policy import Policy, Proposal, Request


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
        self._request = Request(1, self.length)
        self._low, self._high = np.array([stage.low, stage.high], np.float32)

    @classmethod
    def check(cls, encoder: Encoder, policy: Policy) -> None:
        """Refuse an agent that this executor cannot serve."""

    def due(self, observations: Array) -> Array:
        """(B,) which rows decide at this step."""
        return self.ages >= self.terms

    def request(self, rows: Array) -> Request:
        """The least that it needs from the proposer."""
        return self._request

    def mismatch(self, rows: Array, chunks: Array) -> Array | None:
        """(rows, K) how badly each candidate suits it, or None if all are alike."""
        return None

    def start(self, rows: Array, observations: Array, proposal: Proposal, played: Array) -> None:
        _load(self.chunks, self.ages, self.terms, self.stage.horizon, rows, proposal.chunks, played)

    def command(self, observations: Array) -> Array:
        """(B, A) this step's commands."""
        commands = np.empty((len(self.ages), len(self._low)), np.float32)
        _play(self._steer(observations), self.ages, self._low, self._high, commands)
        return commands

    def _steer(self, observations: Array) -> Array:
        """(B, L, A) float32 sequences, whose steps at `ages`, or else whose last, are to be sent."""
        return self.chunks


class Hold(Commit):
    """Keep to the route drawn first, and read its mean plan again every `horizon` steps."""

    usual_horizon = 1

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._routes = np.full(stage.size, -1)

    @classmethod
    def check(cls, encoder: Encoder, policy: Policy) -> None:
        if not policy.tagged:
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
        self._masses, self._counts = np.zeros((2, self.length))

    def due(self, observations: Array) -> Array:
        return np.ones(self.stage.size, bool)

    def _steer(self, observations: Array) -> Array:
        weights = np.exp(-0.01 * self._counts)
        sums = self._sums + weights.repeat(len(self._low)).reshape(self.length, -1) * self.chunks
        masses = self._masses + weights
        self._sums[:, :-1], self._masses[:-1] = sums[:, 1:], masses[1:]
        self._counts[:-1] = self._counts[1:] + 1
        return np.asarray(sums[:, :1] / masses[0], np.float32)


def require_known_actions(encoder: Encoder, what: str) -> None:
    if encoder.is_blank:
        raise SurefootError(
            f"{what} needs to know what the actions mean. Wrap the policy with --data DEMONSTRATIONS."
        )


def step_of(sequences: Array, steps: Array) -> Array:
    """Each row's own step of (B, L, ...) sequences, or its last."""
    if sequences.shape[1] == 1:
        return sequences[:, 0]
    return np.asarray(sequences[np.arange(len(steps)), np.minimum(steps, sequences.shape[1] - 1)])


def clipped(chunks: Array, low: Array, high: Array) -> Array:
    """A float32 copy of (B, K, L, A) chunks, within (A,) bounds. `np.clip` is slow along so short an axis."""
    if chunks.shape[-1] != len(low):
        raise IndexError("The chunks and their bounds differ in size.")
    out = np.empty(chunks.shape, np.float32)
    _clip(np.ascontiguousarray(chunks, np.float32), low, high, out)
    return out


@compiled
def _clip(chunks: Array, low: Array, high: Array, out: Array) -> None:
    cells, kept = chunks.ravel(), out.ravel()
    bounds = np.empty((2, chunks.shape[2] * len(low)), np.float32)
    for i in range(bounds.shape[1]):
        bounds[0, i], bounds[1, i] = low[i % len(low)], high[i % len(low)]
    for chunk in range(0, len(cells), bounds.shape[1]):
        for i in range(bounds.shape[1]):
            cell = np.uint64(chunk + i)
            kept[cell] = min(max(cells[cell], bounds[0, i]), bounds[1, i])


@compiled
def _load(
    held: Array, ages: Array, terms: Array, term: int, rows: Array, chunks: Array, played: Array
) -> None:
    if chunks.shape[2] < held.shape[1] or chunks.shape[3] != held.shape[2]:
        raise IndexError("The chunks have another shape than was asked for.")
    for i, row in enumerate(rows):
        ages[row], terms[row] = 0, term
        for step in range(held.shape[1]):
            for axis in range(held.shape[2]):
                held[row, step, axis] = chunks[i, played[i], step, axis]


@compiled
def _play(sequences: Array, ages: Array, low: Array, high: Array, commands: Array) -> None:
    for row in range(len(ages)):
        step = min(ages[row], sequences.shape[1] - 1)
        for axis in range(len(low)):
            commands[row, axis] = min(max(sequences[row, step, axis], low[axis]), high[axis])
        ages[row] += 1
