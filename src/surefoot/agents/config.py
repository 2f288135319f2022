"""How an agent plays: the settings of its controller and executor."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from surefoot.agents.executors import EXECUTORS
from surefoot.base.types import Settings

CANDIDATES = 16  # what a chooser picks among, unless told otherwise
EPSILON = 0.15  # how much a game's agent explores, unless told otherwise
Controller = Literal["sample", "greedy", "q_greedy"]


def _known_executor(name: str) -> str:
    if name not in EXECUTORS:
        raise ValueError(f"choose one of {', '.join(EXECUTORS)}")
    return name


class Playing(Settings):
    horizon: PositiveInt
    executor: Annotated[str, AfterValidator(_known_executor)] = "commit"
    candidates: int = Field(1, ge=1, le=1024)  # K
    controller: Controller | None = None  # None is q_greedy with a chooser, and otherwise sample
    epsilon: float = Field(0.0, ge=0, le=1)  # the chance of playing any candidate at random
    spread: float = Field(0.0, ge=0, le=2)  # how much candidates are varied, in recorded step sizes
    spread_on_hardware: bool = False  # whether the user asked for that
    delay: NonNegativeInt = 0  # the steps that an inference takes
    background: bool = False  # infer on another thread; otherwise the delay is simulated

    @model_validator(mode="after")
    def _can_be_late(self) -> Self:
        if self.background and not self.delay:
            raise ValueError("--background needs --delay: the steps that an inference usually takes")
        if self.delay and not EXECUTORS[self.executor].steady:
            raise ValueError(f"the executor {self.executor} decides at any step, so it cannot take a --delay")
        return self

    @property
    def open_loop(self) -> bool:
        """Whether a whole horizon's commands can be given at once."""
        return not self.delay and EXECUTORS[self.executor].open_loop

    def candidates_for_a_chooser(self, asked: int | None) -> int | None:
        """As many as were asked for, or else more than one. None leaves them as they are."""
        return CANDIDATES if asked is None and self.candidates == 1 else asked

    @property
    def reach(self) -> int:
        """The steps of a chunk that have passed by the time that the next takes over."""
        return max(self.horizon, self.delay) + self.delay
