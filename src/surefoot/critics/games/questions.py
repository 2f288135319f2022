"""Games' questions as the trainer reads them: a Boolean for each decision, and Choices for the policy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from torch import Tensor

from surefoot.base.networks import tensor
from surefoot.base.types import Array
from surefoot.critics.games.model import GameModel
from surefoot.critics.material import OutcomeQuestions, Part, places
from surefoot.critics.targets import policy_losses
from surefoot.episodes.model import Episode, Outcome
from surefoot.episodes.views import Views, stack_padded


@dataclass(frozen=True)
class Booleans(OutcomeQuestions[GameModel]):
    """The row of move k at decision d is d·K + k."""

    views: Views
    elapsed: Array  # (N,) the share of the episode's time that was spent

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "Booleans":
        views = Views.join([episode.views for episode in episodes if episode.views])
        decisions = [episode.decisions for episode in episodes if episode.decisions]
        owners, remaining = places([len(episode) for episode in episodes])
        rows = np.arange(views.offered.size).reshape(views.offered.shape)
        return cls(
            played=rows[:, 0] + np.concatenate([taken.played for taken in decisions]),
            rows=rows,
            probabilities=stack_padded([taken.probabilities for taken in decisions]),
            outcomes=np.array([e.outcome is Outcome.SUCCESS for e in episodes], np.float32)[owners],
            remaining=remaining,
            owners=owners,
            tasks=views.tasks.astype(str),
            views=views,
            elapsed=1 - views.steps_left / np.array([episode.deadline for episode in episodes])[owners],
        )

    def ask(self, critic: GameModel, rows: Array) -> Iterator[tuple[Part, Tensor]]:
        decisions, moves = np.divmod(rows, self.rows.shape[1])
        asked = np.arange(self.rows.shape[1]) == moves[:, None]
        for part, logits in critic.ask(self.views[decisions], asked, "boolean"):
            yield part, logits.amax(dim=1)  # the one move that was asked about

    def answer(self, critic: GameModel, rows: Array) -> Array:
        """The rows of one decision make one question, so that its state is read once."""
        decisions, moves = np.divmod(rows, self.rows.shape[1])
        distinct, inverse = np.unique(decisions, return_inverse=True)
        asked = np.zeros((len(distinct), self.rows.shape[1]), bool)
        asked[inverse, moves] = True
        return np.asarray(expit(critic.answer(self.views[distinct], asked, "boolean")[inverse, moves]))


@dataclass(frozen=True)
class Choices:
    views: Views

    @property
    def tasks(self) -> Array:
        return self.views.tasks

    def losses(self, critic: GameModel, questions: Array) -> Iterator[tuple[Part, Tensor]]:
        views = self.views[questions]
        for part, logits in critic.ask(views, views.offered, "choice"):
            yield part, policy_losses(logits, tensor(views.teaching[part], critic.device))
