"""What a foreign policy offers, once it is opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from surefoot.base.types import Array


@dataclass(frozen=True, eq=False)
class Recorded:
    """What a checkpoint knows of its training data, by the dataset's names for the features."""

    # The numeric inputs in their order, and then "action". Each has those of min, max, mean, std, q01 and
    # q99 that were saved, which may be none: one value for each number, in the robot's units.
    statistics: Mapping[str, Mapping[str, Array]]
    names: Mapping[str, tuple[str, ...]]  # of each number, for the features where they are known
    fps: float | None


class Source(Protocol):
    @property
    def fingerprint(self) -> str:
        """Changes when its behaviour does, as far as that can be known: a hash of its weights, say."""

    @property
    def deterministic(self) -> bool | None:
        """Whether an observation always gives the same chunk. None if only trying can tell."""

    @property
    def batched(self) -> bool:
        """Whether several observations cost less together than apart. Its draws are then seeded."""

    @property
    def recorded(self) -> Recorded | None:
        """None for a policy that tells nothing of its training data."""

    @property
    def cameras(self) -> Mapping[str, tuple[int, int] | None] | None:
        """Those that it reads, with any height and width that it requires. None if it does not say."""

    def chunks(self, observations: Sequence[Any], previous: Sequence[Any], count: int, seeds: Array) -> Array:
        """(B, count, L, A) chunks in the robot's units, for B raw observations and those one step earlier.

        A raw observation is an environment's own, or a recorded frame as a dictionary of its features.
        Where the policy's randomness can be seeded, it comes from the (B,) uint64 `seeds`.
        """
