"""Which columns of a recording hold what, and the names of their dimensions."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path

from pydantic import PositiveFloat

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Settings
from surefoot.episodes.readers.interventions import is_intervention

_LAST_NUMBER = re.compile(r"\d{1,30}(?=\D*$)")


class Columns(Settings):
    """What a recording calls its columns. A field left unset takes the format's default."""

    observation: tuple[str, ...] | None = None  # in this order; `joint_*` matches several
    action: tuple[str, ...] | None = None
    episode: str | None = None
    timestamp: str | None = None
    success: str | None = None
    fps: PositiveFloat | None = None  # replaces the recording's own rate
    outcomes: Path | None = None  # a side file of episode, outcome
    cameras: tuple[str, ...] | None = None  # names or patterns, `all`, or `none`
    encoder: str | None = None  # of the cameras: a Hugging Face id, or a folder
    device: str = "auto"  # where the encoder runs
    follow_links: bool = False  # read what links lead to, outside the recording's folder

    def refuse(self, source: Path, reason: str, *roles: str) -> None:
        """Stop at a flag that means nothing for this source, which would otherwise be ignored."""
        for role in roles:
            if getattr(self, role):
                raise SurefootError(f"--{role}-column does not apply to {source}: {reason}. Leave it out.")

    def several(
        self,
        role: str,
        present: Collection[str],
        default: Sequence[str],
        source: Path,
        optional: bool = False,
    ) -> list[str]:
        """The observation's or the action's columns: those asked for, or else the defaults present.

        A column of interventions is one of them only if it is asked for by its whole name.
        """
        chosen = [
            name
            for asked in getattr(self, role) or ()
            for name in _find(role, asked, present, source)
            if not is_intervention(name) or name.lower() == asked.strip().lower()
        ]
        chosen = chosen or [name for name in default if name in present and not is_intervention(name)]
        if not chosen and not optional:
            raise no_column(role, present, source)
        return list(dict.fromkeys(chosen))

    def one(self, role: str, present: Collection[str], default: str, source: Path) -> str | None:
        """The episode, timestamp or success column, if there is one."""
        if not (asked := getattr(self, role)):
            return default if default in present else None
        first, *others = _find(role, asked, present, source)
        if others:
            raise SurefootError(f"--{role}-column {asked} matches {listed([first, *others])}. Name only one.")
        return first


@dataclass(frozen=True)
class Choice:
    """The columns that a reader settled on."""

    observation: list[str]
    action: list[str]
    episode: str | None = None
    timestamp: str | None = None
    success: str | None = None
    frame: str | None = None
    interventions: Sequence[str] = ()  # which only some files or episodes may have

    @property
    def labels(self) -> list[str]:
        """Those that hold one value a step."""
        return [name for name in (self.episode, self.timestamp, self.success, self.frame) if name]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.labels, *self.observation, *self.action]))

    def notes(self, present: Iterable[str]) -> list[str]:
        """What was read, and which of the columns present was not."""
        notes = [f"Observation: {listed(self.observation)}. Action: {listed(self.action)}."]
        if self.interventions:
            notes.append(f"A person played the steps at which {listed(self.interventions)} is true.")
        used = {"", *self.names, *self.interventions}
        if unused := dict.fromkeys(name for name in present if name not in used):
            notes.append(f"Left out: {listed(unused)}. --observation-column chooses what is observed.")
        return notes


def matching(asked: str, present: Collection[str]) -> list[str]:
    """The column of this name, or else those that match it as a pattern, in any letter case."""
    asked = asked.strip()
    return (
        [name for name in present if name == asked]
        or [name for name in present if name.lower() == asked.lower()]
        or [name for name in present if fnmatchcase(name.lower(), asked.lower().replace("[", "[[]"))]
    )


def by_number(names: Iterable[str]) -> list[str]:
    """Names in their given order, except that neighbours which differ only in a last number follow it."""
    ordered = []
    for _, run in groupby(names, key=lambda name: _LAST_NUMBER.sub("#", name.lower())):
        ordered += sorted(run, key=lambda name: [int(digits) for digits in _LAST_NUMBER.findall(name)])
    return ordered


def no_column(role: str, present: Collection[str], source: Path) -> SurefootError:
    return SurefootError(
        f"{source} has no {role} column. Name it with --{role}-column. It has: {listed(present, 20)}."
    )


def dimension_names(values: Mapping[str, Array], labels: Mapping[str, Sequence[str]]) -> list[str]:
    """`column[label]` for each dimension, or `column[i]` where the labels are absent or do not fit."""
    names = []
    for column, matrix in values.items():
        given, width = labels.get(column, ()), matrix.shape[1]
        if len(given) == len(set(given)) == width:
            names += [f"{column}[{label}]" for label in given]
        else:
            names += [f"{column}[{i}]" for i in range(width)]
    return names


def listed(names: Collection[object], most: int = 8) -> str:
    shown = ", ".join(f"{name!s:.60}" for name in list(names)[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def _find(role: str, asked: str, present: Collection[str], source: Path) -> list[str]:
    if found := matching(asked, present):
        return found
    raise SurefootError(f"{source} has no column {asked!r} (--{role}-column). It has: {listed(present, 20)}.")
