"""Where an episode was played: enough to play it again."""

import importlib
import sys
from typing import Annotated, Any, Literal, TypeAlias, get_args

import gymnasium as gym
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from surefoot.base.declared import Declared
from surefoot.base.errors import SurefootError
from surefoot.base.trust import is_trusted
from surefoot.base.types import Settings

Split: TypeAlias = Literal["train", "dev", "calibration", "test", "ood"]
SPLITS: tuple[Split, ...] = get_args(Split)

_Name: TypeAlias = Annotated[str, Field(min_length=1)]


class Origin(Settings):
    env: _Name  # a Gymnasium id
    arguments: dict[str, Any] = Field(default_factory=dict)
    success_key: _Name | None = Field(None, repr=False)  # of `info`, if it is not a usual one

    @model_serializer(mode="wrap")
    def _without_the_usual_key(self, dump: SerializerFunctionWrapHandler) -> Any:
        """The hashes of stored episodes and cases cover this text."""
        return {name: value for name, value in dump(self).items() if name != "success_key" or value}


class Case(Origin, Declared):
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


def require_simulator(env: str) -> None:
    """Refuse an id from a stored file that would import what the user has not named, or move a robot."""
    module, _, name = env.rpartition(":")
    if module and module not in sys.modules:
        if not is_trusted(module):
            raise SurefootError(
                f"The stored environment {env!r} would import the module {module!r}, which you have not "
                "named on this machine. If you trust it, run `surefoot trust MODULE`; in Python, import it."
            )
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise SurefootError(f"Cannot import {module}: {error}. Install it, or set PYTHONPATH.") from error
    versions = [spec for key, spec in gym.registry.items() if name in (key, key.rpartition("-v")[0])]
    if not versions:
        raise SurefootError(f"No environment {name!r} is registered. Name it as module:Id.")
    if any(spec.nondeterministic for spec in versions):
        raise SurefootError(f"{name} does not repeat itself, so its episodes cannot be replayed.")
