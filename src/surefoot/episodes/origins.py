"""Where an episode was played: enough to play it again."""

from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field

from surefoot.base.types import Settings

Split: TypeAlias = Literal["train", "dev", "calibration", "test", "ood"]
SPLITS: tuple[Split, ...] = get_args(Split)

_Name: TypeAlias = Annotated[str, Field(min_length=1)]


class Origin(Settings):
    env: _Name  # a Gymnasium id
    arguments: dict[str, Any] = Field(default_factory=dict)


class Case(Origin):
    """One start of a game, and its place in a cohort."""

    id: _Name
    seed: int = Field(ge=0, lt=2**63)
    split: Split
    task: _Name
    scenario: _Name
    size: str  # the map's size, or the frame skip
    layout: _Name  # equal for layouts that are equal up to rotation and reflection

    @property
    def place(self) -> str:
        """The layout, told apart from those of other tasks."""
        return f"{self.task}/{self.layout}"
