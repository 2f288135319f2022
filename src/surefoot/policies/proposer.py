"""What every proposer is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from surefoot.base.draws import Draws
from surefoot.base.types import Array, Settings, Weights
from surefoot.encoding.encoder import Situations
from surefoot.encoding.preset import Preset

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


class ForeignSettings(Settings):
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


HeadSettings: TypeAlias = KernelSettings | FlowSettings | ForeignSettings


@dataclass(frozen=True)
class Request:
    count: int  # K candidates
    length: int  # of L steps
    routes: Array | None = None  # (B,) the route tag to keep to, or -1
    corrections: bool = False
    opening: Array | None = None  # (B, D, A) commands that will be sent before the chunk can start


@dataclass(frozen=True)
class Proposal:
    chunks: Array  # (B, K, L, A), each drawn from the policy
    routes: Array  # (B, K) route tags, or -1
    # (B, K, L + 1, D) where the recordings were at each step, less where the chunk leads from here
    corrections: Array | None = None


class Proposer(Protocol):
    @property
    def settings(self) -> HeadSettings: ...

    @property
    def joins(self) -> bool:
        """Whether it draws chunks that go on from a request's `opening`."""

    def propose(self, at: Situations, request: Request, draws: Draws) -> Proposal: ...

    def without(self, observations: Array) -> "Proposer":
        """Itself, less any verbatim memory of these observations, so that they can test it."""

    def weights(self) -> Weights: ...
