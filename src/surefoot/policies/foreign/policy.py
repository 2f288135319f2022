"""What a foreign policy offers, once it is opened."""

from collections.abc import Sequence
from typing import Any, Protocol

from surefoot.base.types import Array


class Policy(Protocol):
    @property
    def fingerprint(self) -> str:
        """Changes when its behaviour does, as far as that can be known: a hash of its weights, say."""

    @property
    def deterministic(self) -> bool | None:
        """Whether an observation always gives the same chunk. None if only trying can tell."""

    @property
    def batched(self) -> bool:
        """Whether several observations cost less together than apart. Its draws are then seeded."""

    def chunks(self, observations: Sequence[Any], previous: Sequence[Any], count: int, seeds: Array) -> Array:
        """(B, count, L, A) chunks in the robot's units, for B raw observations and those one step earlier.

        A raw observation is an environment's own, or a recorded frame as a dictionary of its features.
        Where the policy's randomness can be seeded, it comes from the (B,) uint64 `seeds`.
        """
