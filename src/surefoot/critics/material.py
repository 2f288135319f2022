"""What the trainer learns from, for robots and games alike: outcome questions, and policy questions.

Each kind of question knows how to put itself to its kind of critic, in microbatches.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Decisions

if TYPE_CHECKING:
    from torch import Tensor

    from surefoot.base.networks import Network

C = TypeVar("C", bound="Network")
_Asked = TypeVar("_Asked", bound="Network", contravariant=True)
Part: TypeAlias = Array | slice  # a microbatch's places in its batch


@dataclass(frozen=True)
class OutcomeQuestions(ABC, Generic[C]):
    """N decisions, episode after episode. A row stands for one candidate at one decision."""

    played: Array  # (N,) the row of the candidate played: the only one that gets a label
    rows: Array  # (N, K) the rows of all that had a chance
    probabilities: Array  # (N, K) their recorded chances, padded with 0
    outcomes: Array  # (N,) 1 if the episode succeeded
    remaining: Array  # (N,) the decisions left in the episode, counting this one
    owners: Array  # (N,) the episode's index
    tasks: Array  # (N,)
    discount: float = field(default=1.0, kw_only=True)  # of a TD target, for each decision
    unfinished: Array | None = field(default=None, kw_only=True)  # (N,) whether TD takes the episode to go on

    def __len__(self) -> int:
        return len(self.played)

    @abstractmethod
    def ask(self, critic: C, rows: Array) -> Iterator[tuple[Part, "Tensor"]]:
        """The logits of success of these rows, a microbatch at a time."""

    @abstractmethod
    def answer(self, critic: C, rows: Array) -> Array:
        """The probability of success of these rows, with no gradient."""


class PolicyQuestions(Protocol[_Asked]):
    @property
    def tasks(self) -> Array: ...

    def losses(self, critic: _Asked, questions: Array) -> Iterator[tuple[Part, "Tensor"]]:
        """These questions' cross-entropies against the teacher, a microbatch at a time."""


@dataclass(frozen=True)
class Material(Generic[C]):
    outcome: OutcomeQuestions[C] | None
    policy: PolicyQuestions[C] | None = None
    retention: float = 0.0  # the policy questions' share of the loss
    by_task: bool = True  # whether tasks weigh equally, and not by their number of questions

    def strata(self) -> list[tuple[str, Array, float]]:
        """The role, the questions and the share of the loss, for each role and task."""
        strata = []
        for role, asked, share in (
            ("outcome", self.outcome, 1 - self.retention),
            ("policy", self.policy, self.retention),
        ):
            if asked is not None and share > 0:
                tasks = asked.tasks if self.by_task else np.zeros(len(asked.tasks))
                names = np.unique(tasks)
                strata += [(role, np.flatnonzero(tasks == name), share / len(names)) for name in names]
        return strata


def places(lengths: Sequence[int] | Array) -> tuple[Array, Array]:
    """`owners` and `remaining`, for episodes with these numbers of decisions."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.cumsum(lengths)[owners] - np.arange(len(owners))


def check_chances(decisions: Decisions, where: str) -> None:
    chances, played = decisions.probabilities, decisions.played
    chosen = np.where(np.arange(chances.shape[1]) == played[:, None], chances, 0).sum(axis=1)
    sound = np.isclose(chances.sum(axis=1), 1) & (chances >= 0).all(axis=1) & (chosen > 0)
    if not sound.all():
        raise SurefootError(
            f"{where}, decision {sound.argmin()}: probabilities must sum to 1 and give the played candidate "
            "a chance. Play the episode again."
        )
