"""A game's legal moves as candidates, each a chunk of one step: its index."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.observations import Observation
from surefoot.episodes.views import Views
from surefoot.policies.policy import MovesSettings, Policy, Proposal, Request

if TYPE_CHECKING:  # recording a teacher never imports PyTorch
    from surefoot.critics.games.model import GameModel

MODEL = "model"  # its folder, in an agent's


class Moves(Policy):
    settings, length = MovesSettings(), 1
    fitted, ranks = False, True

    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        views = Views.within(observation)
        if not views.offered.any(axis=1).all():
            raise SurefootError("The observation offers no move: its episode is over. Reset the game.")
        moves = np.indices(views.offered.shape, np.float32)[1, :, :, None, None]
        return Proposal.of(moves, offered=views.offered, prior=self.prior(views) if request.ranked else None)

    def prior(self, views: Views) -> Array:
        raise NotImplementedError


class ModelMoves(Moves):
    """Ranked by a game model, as it expects the teacher to."""

    def __init__(self, model: "GameModel") -> None:
        self.model = model

    def prior(self, views: Views) -> Array:
        self.model.settings.require_known(views)
        logits = np.where(views.offered, 0, -np.inf)
        if (free := views.offered.sum(axis=1) > 1).any():  # a forced move needs no model
            logits[free] = self.model.answer(views[free], views.offered[free], "choice")
        return np.asarray(softmax(logits, axis=1))

    def identity(self, choosing: str, epsilon: float) -> str:
        parts = f"{self.model.digest()} {self.model.settings.training.precision} {choosing}"
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

    def save_into(self, folder: Path) -> None:
        self.model.save(folder / MODEL)


class TaughtMoves(Moves):
    """Ranked by the game's own scripted teacher."""

    reads_teacher = True

    def prior(self, views: Views) -> Array:
        if views.teaching.shape != views.offered.shape or not views.are_taught():
            raise SurefootError(
                f"The teacher of {views.tasks[0]} must give each move a probability, and those of the "
                "offered moves must sum to 1. Fix its teach()."
            )
        return views.teaching

    def identity(self, choosing: str, epsilon: float) -> str:
        return f"teacher-{epsilon:g}"
