"""What every policy is asked, what it answers, and the settings of each kind that can be saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from safetensors.numpy import save_file

from surefoot.base.draws import Draws
from surefoot.base.types import Array, Settings, Weights
from surefoot.episodes.observations import STATE, Observation
from surefoot.features.preset import Preset
from surefoot.policies.wrapped.source import Recorded

WEIGHTS = "proposer.safetensors"
_LONGEST = 1000  # steps in a chunk


class KernelSettings(Settings):
    head: Literal["kernel"] = "kernel"
    length: int = Field(40, ge=16, le=_LONGEST)  # steps in a chunk
    bandwidth: PositiveFloat | None = None  # in the observation's units; None chooses it and the scales
    neighbours: PositiveInt | None = None  # the most that count; None is all in reach of a given bandwidth
    plan: Literal["mean", "stored", "nearest"] = "mean"  # of the route; of one of its frames; of the nearest
    temperature: NonNegativeFloat = 1.0  # routes are drawn by mass^(1/temperature)
    route_tags: bool = False  # take routes from the episodes' tags, instead of finding them


class FlowSettings(Settings):
    head: Literal["flow"] = "flow"
    length: int = Field(16, ge=16, le=_LONGEST)
    width: int = Field(128, ge=2, le=2048)
    blocks: int = Field(3, ge=1, le=16)
    euler_steps: int = Field(4, ge=1, le=1000)
    temperature: NonNegativeFloat = 0.4  # the size of the noise that a draw starts from; 1 is the data's own
    pace: PositiveFloat = 1.0  # recorded steps to each step of a chunk
    updates: PositiveInt | None = None  # None scales them to the data


class MlpSettings(Settings):
    head: Literal["mlp"] = "mlp"
    length: int = Field(16, ge=16, le=_LONGEST)
    width: int = Field(128, ge=2, le=2048)
    members: Literal[1, 2, 4, 8] = 4
    noise: NonNegativeFloat = 0.1  # on its inputs, in training
    mirror: bool = True  # whether it also learns from mirrored scenes
    nudge: bool = True  # and to undo pushes
    updates: PositiveInt | None = None  # None leaves them to held-out episodes


class WrappedSettings(Settings):
    head: Literal["foreign"] = "foreign"
    source: str
    task: str | None = None
    key_map: tuple[tuple[str, str], ...] = ()  # each key that a server wants, and its source
    preset: Preset = Preset()  # for its critics
    shape: tuple[PositiveInt, PositiveInt] | None = None  # of a chunk; None until it has been tried
    deterministic: bool = False

    @property
    def length(self) -> int:
        return self.shape[0] if self.shape else _LONGEST


class OwnSettings(Settings):
    head: Literal["own"] = "own"
    source: str  # of a user's class, which is made with the recordings' schema
    updates: PositiveInt | None = None


class MovesSettings(Settings):
    head: Literal["moves"] = "moves"


HeadSettings: TypeAlias = (
    KernelSettings | FlowSettings | MlpSettings | WrappedSettings | OwnSettings | MovesSettings
)


@dataclass(frozen=True)
class Request:
    count: int  # K candidates
    length: int  # of L steps
    routes: Array | None = None  # (B,) the route tag to keep to, or -1
    corrections: bool = False
    opening: Array | None = None  # (B, D, A) commands that will be sent before the chunk can start
    ranked: bool = True  # whether the policy's own probabilities will be used


@dataclass(frozen=True)
class Proposal:
    chunks: Array  # (B, K, L, A), each drawn from the policy
    routes: Array  # (B, K) route tags, or -1
    # (B, K, L + 1, D) where the recordings were at each step, less where the chunk leads from here
    corrections: Array | None = None
    offered: Array | None = None  # (B, K) for a list of moves, in place of draws: those that may be played
    prior: Array | None = None  # (B, K) and the policy's probability of each

    @classmethod
    def of(cls, chunks: Array, **others: Array | None) -> "Proposal":
        return cls(chunks, np.full(chunks.shape[:2], -1), **others)


class Policy:
    """From observations to candidate chunks. One that is `trainable` also has `loss(batch)`.

    The rest of Surefoot knows a policy only by these traits and methods.
    """

    settings: Any
    trainable = False  # it has a `loss`
    retrained = False  # by `improve`, for which its agent keeps the demonstrations
    batch_size, second_order = 512, True  # for training it
    fitted = True  # to the agent's recordings, whose range it keeps to
    varied = True  # its draws differ within a route, so a chooser needs no spread
    deterministic = False  # one observation always gives one chunk
    joins = False  # it draws chunks that go on from a request's `opening`
    tagged = False  # its routes are the episodes' tags
    ranks = False  # it gives a `prior`
    may_fail = False  # it runs a user's code, so a fault must cost only one episode
    batched = True  # if so, whether it is worth trying several episodes at once first
    slow = False  # so it is asked as seldom as possible
    reads_raw = False
    reads_teacher = False
    task: str | None = None  # its instruction
    preset = Preset()  # for its critics, while it has no features
    recorded: Recorded | None = None  # what it knows of its training data
    cameras: Mapping[str, Any] | None = MappingProxyType({})  # whose frames it reads; None if not known

    @property
    def length(self) -> int:
        """The steps in a chunk."""
        return int(self.settings.length)

    def sample(self, observation: Observation, k: int, seed: int = 0) -> Array:
        """(B, k, L, A) chunks."""
        draws = Draws.at(np.arange(len(observation[STATE])), seed)
        return self.propose(observation, Request(k, self.length), draws).chunks

    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        """`sample`, with all that an executor may ask. A row's draws depend on its own key alone."""
        raise NotImplementedError

    def tried_on(self, raw: Any) -> "tuple[Self, int] | None":
        """If the shape of its chunks is not known yet: itself once it is, and the size of an action."""
        return None

    def without(self, states: Array) -> "Policy":
        """Itself, less any verbatim memory of these states, so that they can test it."""
        return self

    def weights(self) -> Weights:
        return {}

    def fingerprint(self) -> Weights:
        """Stands for its weights in an agent's identity."""
        return self.weights()

    def identity(self, choosing: str, epsilon: float) -> str | None:
        """The whole agent's, if it has nothing but this policy and a way of `choosing`."""
        return None

    def save_into(self, folder: Path) -> None:
        save_file(self.weights(), folder / WEIGHTS)
