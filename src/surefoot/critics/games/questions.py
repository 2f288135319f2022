"""Games' questions as the trainer reads them: a Boolean for each decision, and Choices for the policy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, expit, softmax
from torch import Tensor

from surefoot.base.draws import generator
from surefoot.base.networks import tensor
from surefoot.base.types import Array
from surefoot.critics.games.model import GameModel
from surefoot.critics.material import OutcomeQuestions, Part, places
from surefoot.critics.targets import policy_losses
from surefoot.episodes.model import Episode, Outcome
from surefoot.episodes.views import Views, stack_padded

_MARGIN = 0.1  # of a logit: small, so that a slight gap in the odds is enough to rank two moves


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
    """Questions about the teacher's move. Several may be about one view.

    One move seldom changes the odds by as much as their error, so outcomes alone rank moves poorly.
    The `anchor` weighs a second loss, on the Booleans' logits z, which ranks them as the teacher does:

        policy_CE + anchor·CE(softmax(z / margin), teacher)
    """

    views: Views
    shown: Array  # (N,) each question's view
    anchor: float

    @classmethod
    def of(cls, lessons: Sequence[Views], anchor: float) -> "Choices":
        return cls(views := Views.join(lessons), np.arange(len(views)), anchor)

    @property
    def tasks(self) -> Array:
        return np.asarray(self.views.tasks[self.shown])

    def losses(self, critic: GameModel, questions: Array) -> Iterator[tuple[Part, Tensor]]:
        views = self.views[self.shown[questions]]
        for part, logits in critic.ask(views, views.offered, "choice"):
            yield part, policy_losses(logits, tensor(views.teaching[part], critic.device))
        for part, logits in critic.ask(views, views.offered, "boolean") if self.anchor else ():
            ranks = policy_losses(logits / _MARGIN, tensor(views.teaching[part], critic.device))
            yield part, self.anchor * ranks

    def focused(self, model: GameModel, seed: int) -> "Choices":
        """With as many again in each task, drawn in proportion to the entropy of the model's answers.

        That does not depend on the teacher's move, so it leaves the best answer to each question as it was.
        """
        chances = softmax(model.answer(self.views, self.views.offered, "choice"), axis=1)
        doubts = entr(chances).sum(axis=1) + 1e-9
        random, shown = generator(seed, "focus"), [self.shown]
        for task in np.unique(self.tasks):
            own = self.shown[self.tasks == task]
            shown.append(random.choice(own, len(own), p=doubts[own] / doubts[own].sum()))
        return replace(self, shown=np.concatenate(shown))
