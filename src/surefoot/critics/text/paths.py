"""Questions, and the text that the backbone reads for each of their candidates.

A path is three separately tokenised pieces (state, instructions, candidate) and the EOS token.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias, get_args

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.critics.settings import Kind
from surefoot.episodes.views import Views
from surefoot.tasks.games.game import check_texts

Pieces: TypeAlias = tuple[str, ...]

_CHOICE = "Question type: choice\nQuestion:\nWhich candidate gives the best chance of success in time?\n"
_BOOLEAN = "Question type: boolean\nQuestion:\nSuccess before the deadline follows from playing "
_CLAIM = "Candidate:\nThe proposition is true.\nDecision:"
FIXED_PHRASES = ("State:\n", "Candidate:\n", "Decision:", _CHOICE, _BOOLEAN, _CLAIM)


@dataclass(frozen=True)
class Question:
    """A Choice asks which candidate to play. A Boolean asks, of each one, whether playing it succeeds."""

    state: str
    kind: Kind
    candidates: tuple[tuple[str, str], ...]  # (id, description)

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise SurefootError(f"A question's kind must be boolean or choice (got {self.kind!r}).")
        if not self.candidates:
            raise SurefootError("A question needs at least one candidate.")
        check_texts(self.state, (text for _, text in self.candidates))  # before anything is tokenised

    def trunk(self) -> Pieces:
        """The pieces with which every path starts."""
        state = f"State:\n{self.state}\n"
        return (state, _CHOICE) if self.kind == "choice" else (state,)

    def branches(self) -> list[Pieces]:
        """The pieces with which each candidate's path goes on."""
        texts = [f"{name}: {description}\n" for name, description in self.candidates]
        if self.kind == "choice":
            return [(f"Candidate:\n{text}Decision:",) for text in texts]
        return [(_BOOLEAN + text, _CLAIM) for text in texts]

    def paths(self) -> list[Pieces]:
        return [self.trunk() + branch for branch in self.branches()]


def questions_of(views: Views, asked: Array, kind: Kind) -> list[Question]:
    return [
        Question(state, kind, tuple(zip(moves[wanted], descriptions[wanted], strict=True)))
        for state, moves, descriptions, wanted in zip(
            views.states, views.moves, views.descriptions, asked, strict=True
        )
    ]


def texts_of(views: Views) -> Iterator[str]:
    """What a new tokenizer learns from: every piece of both kinds of question."""
    for kind in get_args(Kind):
        for question in questions_of(views, views.offered, kind):
            yield from question.trunk()
            yield from (piece for branch in question.branches() for piece in branch)
