"""The text backbone, as a reader of views."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from surefoot.base.types import Array
from surefoot.critics.games.backbone import Kind, Limits
from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import Question
from surefoot.episodes.views import Views


class TextualModel(TextModel):
    def read(self, views: Views, asked: Array, kind: Kind, limits: Limits) -> Iterator[tuple[Array, Tensor]]:
        questions = questions_of(views, asked, kind)
        for group in self.microbatches(questions, *limits):
            packed = self([questions[index] for index in group])  # the asked moves come first
            columns = torch.tensor(np.maximum(asked[group].cumsum(axis=1) - 1, 0), device=self.device)
            unasked = torch.tensor(~asked[group], device=self.device)
            yield np.array(group), packed.gather(1, columns).masked_fill(unasked, -torch.inf)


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
