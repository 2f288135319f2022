"""What the trainer minimises: a loss on outcomes, a supervised loss, or a share of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from surefoot.base.types import Array
from surefoot.critics.critic import Part
from surefoot.learning.transitions import Transitions


class Examples(Protocol):
    """Inputs with known answers: demonstrations, a teacher's moves, or where chunks led."""

    @property
    def tasks(self) -> Array: ...

    def losses(self, model: Any, rows: Array) -> Iterator[tuple[Part, Tensor]]:
        """Each of these rows' losses, a microbatch at a time."""


@dataclass(frozen=True)
class Objective:
    outcome: Transitions | None
    policy: Examples | None = None
    retention: float = 0.0  # the examples' share of the loss
    by_task: bool = True  # whether tasks weigh equally, and not by their number of rows

    def strata(self) -> list[tuple[str, Array, float]]:
        """The role, the rows and the share of the loss, for each role and task."""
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
