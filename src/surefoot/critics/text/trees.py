"""A question's paths as a tree of tokens, and microbatches that keep to a budget of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.critics.text.paths import Question

_REMEMBERED = 2**15  # pieces, and as many questions


@dataclass(frozen=True)
class Tree:
    """Each path is the trunk and then one branch."""

    trunk: Array
    branches: tuple[Array, ...]

    def __len__(self) -> int:
        return len(self.trunk) + sum(map(len, self.branches))

    @property
    def longest_path(self) -> int:
        return len(self.trunk) + max(map(len, self.branches))


class Reader:
    """Turns questions into trees with a Hugging Face tokenizer, and remembers the latest."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._end = np.array([tokenizer.eos_token_id], np.int32)
        self._piece = lru_cache(_REMEMBERED)(self._tokenise)
        self.tree = lru_cache(_REMEMBERED)(self._grow)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # so that a target network reuses what the model has read

    def __reduce__(self) -> tuple[type[Self], tuple[Any]]:
        return type(self), (self.tokenizer,)

    def _grow(self, question: Question) -> Tree:
        trunk = np.concatenate([*map(self._piece, question.trunk())])
        branches = [np.concatenate([*map(self._piece, branch), self._end]) for branch in question.branches()]
        shortest = min(map(len, branches))
        forks = np.ptp([branch[:shortest] for branch in branches], axis=0) > 0
        shared = int(forks.argmax())  # the tokens with which all the branches start
        return Tree(np.concatenate([trunk, branches[0][:shared]]), tuple(b[shared:] for b in branches))

    def _tokenise(self, piece: str) -> Array:
        # A state that spells out a special token, such as EOS, is read as plain text.
        tokens = self.tokenizer.encode(
            piece, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return np.array(tokens, np.int32)


def within_budget(tokens: Sequence[int], most_questions: int, most_tokens: int) -> list[list[int]]:
    """Group the indices of questions with these token counts, each into the first group with room for it."""
    if most_questions < 1:
        raise SurefootError(f"A microbatch must hold at least 1 question (got {most_questions}).")
    groups: list[list[int]] = []
    room: dict[int, int] = {}  # the tokens left in each group that can take another question
    for index, count in enumerate(tokens):
        if count > most_tokens:
            raise SurefootError(
                f"A question has {count} tokens, and a microbatch may hold {most_tokens}. "
                "Raise --max-microbatch-tokens."
            )
        group = next((group for group, left in room.items() if count <= left), len(groups))
        if group == len(groups):
            groups.append([])
        groups[group].append(index)
        room[group] = room.get(group, most_tokens) - count
        if len(groups[group]) == most_questions:
            del room[group]
    return groups
