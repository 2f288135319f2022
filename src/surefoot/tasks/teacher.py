"""What a task's scripted teacher offers. An environment names its own in a `teacher` attribute."""

from collections.abc import Mapping
from typing import Any, Protocol

from surefoot.base.types import Array


class Teacher(Protocol):
    @property
    def routes(self) -> tuple[str, ...]:
        """The name of each operator's route."""

    @property
    def calm(self) -> Mapping[str, Any]:
        """The environment's arguments that turn its noise off."""

    def plan(self, observations: Array, operators: Array, length: int) -> Array:
        """(B, length, A) what each row's operator would do from here, if nothing disturbed it."""
