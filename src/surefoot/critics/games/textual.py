"""The text backbone, as a reader of views."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from surefoot.base.types import Array
from surefoot.critics.games.backbone import Kind, Limits
from surefoot.critics.games.settings import GameTraining
from surefoot.critics.text.model import TextModel, TextSettings
from surefoot.critics.text.paths import Question
from surefoot.episodes.views import Views


class TextualModel(TextModel):
    def read(self, views: Views, asked: Array, kind: Kind, limits: Limits) -> Iterator[tuple[Array, Tensor]]:
        questions = questions_of(views, asked, kind)
        for group in self.microbatches(questions, *limits):
            packed = self([questions[index] for index in group])  # the asked moves come first
            present = torch.tensor(asked[group], device=self.device)
            filled = torch.arange(packed.shape[1], device=self.device) < present.sum(dim=1, keepdim=True)
            logits = packed.new_full(present.shape, -torch.inf)
            logits[present] = packed[filled]
            yield np.array(group), logits


def questions_of(views: Views, asked: Array, kind: Kind) -> list[Question]:
    return [
        Question(state, kind, tuple(zip(moves[wanted], descriptions[wanted], strict=True)))
        for state, moves, descriptions, wanted in zip(
            views.states, views.moves, views.descriptions, asked, strict=True
        )
    ]


def texts_of(views: Views) -> Iterator[str]:
    """What a new tokenizer learns from: every piece of both kinds of question."""
    kinds: tuple[Kind, ...] = "boolean", "choice"
    for kind in kinds:
        for question in questions_of(views, views.offered, kind):
            yield from question.trunk()
            yield from (piece for branch in question.branches() for piece in branch)


def text_settings(training: GameTraining) -> TextSettings:
    return TextSettings(**{name: getattr(training, name) for name in TextSettings.model_fields})
