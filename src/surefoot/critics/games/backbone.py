"""The one interface to the compact and the text backbone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

from torch import Tensor, nn

from surefoot.base.types import Array
from surefoot.episodes.views import Views

Kind: TypeAlias = Literal["boolean", "choice"]


class Limits(NamedTuple):
    """Of one microbatch."""

    questions: int
    tokens: int


class Reads(Protocol):
    def read(self, views: Views, asked: Array, kind: Kind, limits: Limits) -> Iterator[tuple[Array, Tensor]]:
        """Put one question to each view, about its (N, K) `asked` moves.

        Yields each microbatch's indices, and its (n, K) logits, which are −inf for the other moves.
        """

    def backbone_parameters(self) -> list[nn.Parameter]: ...

    def head_parameters(self) -> list[nn.Parameter]: ...

    def save_into(self, folder: Path) -> None: ...
