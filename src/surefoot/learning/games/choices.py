"""A teacher's moves, as examples for the trainer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, softmax
from torch import Tensor

from surefoot.base.draws import generator
from surefoot.base.networks import tensor
from surefoot.base.types import Array
from surefoot.critics.critic import Part
from surefoot.critics.games.model import GameModel
from surefoot.episodes.views import Views
from surefoot.learning.targets import policy_losses

_MARGIN = 0.1  # of a logit: small, so that a slight gap in the odds is enough to rank two moves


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
