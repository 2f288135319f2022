"""The steps that a person played in a policy's place, from a column of flags."""

import re
from collections.abc import Iterable

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Outcome

# LeRobot writes `intervention` in DAgger, and `complementary_info.is_intervention` in HIL-SERL.
_NAME = re.compile(
    r"(.*[./])?((obs|observation|action|infos?|complementary|is|was|human|user|operator|expert)[ _-]?)*"
    r"(interventions?|intervened|intervening|take_?over|rescued)([ _-]?(flag|mask|active))?"
)
FLAGS = (
    "Write true or false, or 1 or 0: whether a person played the step. If it means something else, rename it."
)


def is_intervention(column: str) -> bool:
    return len(column) < 200 and bool(_NAME.fullmatch(column.lower()))


def intervention_columns(present: Iterable[str], success: str | None = None) -> list[str]:
    return [name for name in dict.fromkeys(present) if is_intervention(name) and name != success]


def flag(value: object) -> bool:
    """An empty cell is false."""
    word = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    meaning = Outcome.of(re.sub(r"^\[(.*)\]$|^([01])[.,]0+$", r"\1\2", word.strip()))  # [True], of shape (1,)
    if meaning in (Outcome.TIMEOUT, Outcome.ABORT):
        raise SurefootError(FLAGS)
    return meaning is Outcome.SUCCESS


def flags(values: Array, where: str) -> Array:
    """(N,) from (N, width) flags or words, of which a robot may have one for each arm."""
    cells = values.ravel().tolist() if values.dtype.kind in "OSTU" else None
    meanings = {}
    for value in np.unique(values).tolist() if cells is None else dict.fromkeys(cells):
        try:
            meanings[value] = flag(value)
        except SurefootError:
            raise SurefootError(f"{where} holds {value!r:.40}. {FLAGS}") from None
    taken = values == 1 if cells is None else np.array([meanings[cell] for cell in cells], bool)
    return np.asarray(taken.reshape(values.shape).any(axis=1))
