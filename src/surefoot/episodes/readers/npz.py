"""NumPy archives with a row for each step: one file, or a folder of them. Pickles are never loaded."""

import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.damage import decoding
from surefoot.episodes.readers.columns import Columns, by_number, listed
from surefoot.episodes.readers.files import files_in
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.tracks import Archive, Track, gather

SUFFIXES = (".npz",)
_NAMES = ("episode", "episodes", "episode_index", "episode_id")
_ENDS = ("terminals", "timeouts", "terminations", "truncations", "dones")
_DIVIDERS = (*_NAMES, "episode_ends", "episode_lengths", "episode_starts")
_SUCCESS = ("success", "successes", "is_success", "outcome", "outcomes")


def is_npz(path: Path) -> bool:
    return bool(files_in(path, SUFFIXES))


def read_npz(path: Path, columns: Columns) -> Recording:
    files = [_File(file, columns, alone=path.is_file()) for file in files_in(path, SUFFIXES)]
    episodes = {
        name if path.is_file() else f"{file.path.stem}/{name}".removesuffix("/"): (file, number)
        for file in files
        for number, name in enumerate(file.names)
    }
    first = files[0]
    kinds = {key: first.track(key, 0).kind for key in first.stepwise}
    observed = [key for key in by_number(kinds) if key.lower().startswith("obs")]
    archive = Archive(
        "NPZ",
        path,
        list(episodes),
        kinds,
        _Visitor(episodes),
        observation=observed or [key for key in kinds if key.lower() in ("state", "states")],
        action=first.actions,
        success=[key for key in kinds if key.lower() in _SUCCESS],
    )
    recording = gather(archive, columns)
    notes = [*recording.notes, first.dividing]
    if pickled := [key for key, member in first.members.items() if member.dtype.hasobject]:
        notes.append(f"Left out, because a pickle could run code: {listed(pickled)}.")
    return replace(recording, notes=notes, fps=first.fps())


@dataclass(frozen=True)
class _Member:
    """One array of a file, read when it is first sliced."""

    file: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]

    def __getitem__(self, rows: slice | tuple[()]) -> Array:
        return np.asarray(self.values[rows])

    def forget(self) -> None:
        vars(self).pop("values", None)

    @cached_property
    def values(self) -> Array:
        if self.dtype.hasobject:
            raise SurefootError(
                f"{self.file}: {self.name} is a pickle, which could run code. Save plain arrays."
            )
        with decoding(self.file), zipfile.ZipFile(self.file) as archive, archive.open(self.name) as stream:
            if len(self.shape) < 3 or not all(self.shape):
                return npy.read_array(stream, allow_pickle=False)
            shape, fortran, dtype = _header(stream)
            with tempfile.TemporaryFile() as unpacked:  # images may not fit in memory
                shutil.copyfileobj(stream, unpacked)
                unpacked.flush()
                return np.memmap(unpacked, dtype, "r", shape=shape, order="F" if fortran else "C")


class _File:
    """One archive, and the rows of each of its episodes."""

    def __init__(self, path: Path, columns: Columns, alone: bool) -> None:
        self.path, self.members = path, _members(path)
        usual = [key for key in by_number(self.members) if key.lower().startswith("action") or key == "acts"]
        plain = [key for key in usual if key.lower() in ("action", "actions")]
        self.actions = columns.several("action", self.members, plain or usual, path)
        self.frames = self._count(self.members[self.actions[0]])
        lower = {key.lower(): key for key in self.members}
        named = columns.one("episode", self.members, "", path)
        dividers = [named] if named else [lower[key] for key in _DIVIDERS if key in lower][:1]
        if alone and not dividers:
            dividers = [lower[key] for key in _ENDS if key in lower]
            if not dividers:
                raise SurefootError(
                    f"Nothing in {path} divides it into episodes. Add an array episode_ends, name one with "
                    "--episode-column, or give a folder with one file for each episode."
                )
        self.dividing = f"Episodes are divided by {listed(dividers) if dividers else 'file'}."
        self.names, self.spans = self._divide(dividers) if dividers else ([""], [range(self.frames)])
        self._labels = {columns.one("success", self.members, "", path), *map(lower.get, _SUCCESS)}
        self.stepwise = [key for key in self.members if key not in dividers and self._is_stepwise(key)]
        for key, member in self.members.items():
            if key.lower().startswith("obs") and key not in self.stepwise and not columns.observation:
                raise SurefootError(
                    f"{path}: {key} has shape {member.values.shape}, but there are {self.frames} actions. "
                    "Save one row for each step, or choose with --observation-column."
                )

    def track(self, key: str, episode: int) -> Track:
        member, span = self.members[key], self.spans[episode]
        if key in self._labels and member.shape[:1] != (self.frames,):
            return Track.whole(member.values.ravel()[episode, ...], len(span))
        return Track(member, span)

    def fps(self) -> float | None:
        if "fps" not in self.members:
            return None
        rate = self.members["fps"].values
        if rate.size != 1 or rate.dtype.kind not in "iuf" or not 0 < rate.item() < np.inf:
            raise SurefootError(f"{self.path}: fps must be one positive number. Correct it or remove it.")
        return float(rate.item())

    def _count(self, actions: _Member) -> int:
        if actions.values.ndim not in (1, 2) or not actions.values.size:
            raise SurefootError(
                f"{self.path}: {self.actions[0]} has shape {actions.shape}. Save a row for each step, "
                "episode after episode, with an array episode_ends."
            )
        return actions.shape[0]

    def _is_stepwise(self, key: str) -> bool:
        """A row for each step; or one more, in a lone episode; or an outcome for each episode."""
        member = self.members[key]
        if key in self._labels:
            if member.values.size not in (self.frames, len(self.spans)):
                raise SurefootError(
                    f"{self.path}: {key} has shape {member.shape}. Give one value for each of its "
                    f"{self.frames} steps, or of its {len(self.spans)} episode(s)."
                )
            return True
        counts = {(self.frames,), (self.frames + (len(self.spans) == 1),)}
        return member.shape[:1] in counts and not member.dtype.hasobject

    def _divide(self, dividers: Sequence[str]) -> tuple[list[str], list[range]]:
        key, marks = dividers[0], self.members[dividers[0]].values.ravel()
        names = None
        with decoding(f"{self.path}: {key}"):
            if key.lower() in ("episode_ends", "episode_lengths"):
                ends = marks if key.lower() == "episode_ends" else np.cumsum(marks)
            elif len(marks) != self.frames and marks.size != 1:
                ends = marks[:0]
            elif key.lower() == "episode_starts":
                ends = np.union1d(np.flatnonzero(marks[1:]) + 1, [self.frames])
            elif key.lower() in _ENDS or marks.dtype == bool:
                flagged = np.any([self.members[each].values.ravel() for each in dividers], axis=0)
                ends = np.union1d(np.flatnonzero(flagged) + 1, [self.frames])
            else:
                ends = np.union1d(np.flatnonzero(marks[1:] != marks[:-1]) + 1, [self.frames])
                names = [name.removesuffix(".0") for name in marks[[0, *ends[:-1]]].astype(str).tolist()]
            sound = ends.size and ends[-1] == self.frames and (np.diff(ends, prepend=0) >= 1).all()
            sound = sound and not (ends % 1).any()
        if not sound or (names and len(set(names)) < len(names)):
            raise SurefootError(
                f"{self.path}: {key} does not divide its {self.frames} steps into episodes. "
                "Each episode's rows must be together, and every row must belong to one."
            )
        spans = [range(int(start), int(stop)) for start, stop in pairwise([0, *ends])]
        return names or [str(i) for i in range(len(spans))], spans


class _Visitor:
    """Keeps only the latest file's arrays loaded."""

    def __init__(self, episodes: Mapping[str, tuple[_File, int]]) -> None:
        self._episodes, self._latest = episodes, next(iter(episodes.values()))[0]

    def __call__(self, names: Sequence[str], keys: Collection[str]) -> Iterator[dict[str, Track]]:
        for file, number in map(self._episodes.__getitem__, names):
            if file is not self._latest:
                for member in self._latest.members.values():
                    member.forget()
                self._latest = file
            yield {key: file.track(key, number) for key in keys if key in file.stepwise}


def _members(file: Path) -> dict[str, _Member]:
    members = {}
    with decoding(file), zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as stream:
                shape, _, dtype = _header(stream)
            members[name.removesuffix(".npy")] = _Member(file, name, shape, dtype)
    return members


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    first_version = npy.read_magic(stream) == (1, 0)
    return npy.read_array_header_1_0(stream) if first_version else npy.read_array_header_2_0(stream)
