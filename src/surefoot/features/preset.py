"""Presets: a task's features and settings, declared in a TOML file."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from surefoot.base.declared import Declared
from surefoot.base.types import Settings
from surefoot.features.actions import ActionKind
from surefoot.features.features import Feature


class Frame(Settings):
    """A moving planar frame, such as an object's."""

    origin: tuple[NonNegativeInt, NonNegativeInt]
    angle: NonNegativeInt


class Preset(Declared):
    """Whatever is left out is worked out from the data."""

    observation_dim: PositiveInt | None = None
    fps: PositiveInt | None = None
    head: Literal["kernel", "flow", "mlp"] | None = None
    horizon: PositiveInt | None = None
    pace: float | None = Field(None, ge=0.25, le=4)  # for the flow head: positions are played so much faster
    neighbours: PositiveInt | None = None  # for the kernel head
    actions: ActionKind | None = None
    features: tuple[Feature, ...] = ()  # what the flow head and the critic see
    goal: tuple[Feature, ...] | None = None  # and besides: offsets that are zero when the task is done
    chunk_frame: Frame | None = None  # planar targets are seen from this frame

    @property
    def highest_column(self) -> int:
        frame = (*self.chunk_frame.origin, self.chunk_frame.angle) if self.chunk_frame else (-1,)
        return max([*frame, *(feature.highest_column for feature in self.features + (self.goal or ()))])
