"""NumPy archives with a row for each step: one file, or a folder of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import Allowance
from surefoot.episodes.readers.columns import Columns, by_number, listed
from surefoot.episodes.readers.files import files_in
from surefoot.episodes.readers.interventions import intervention_columns, is_intervention
from surefoot.episodes.readers.npz_members import Member, members_of
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.sessions import COUNTERS
from surefoot.episodes.readers.tracks import Archive, Track, gather, require_one_run

_NAMES = ("episode", "episodes", "episode_index", "episode_id")
_ENDS = ("terminals", "timeouts", "terminations", "truncations", "dones")
_DIVIDERS = (*_NAMES, "episode_ends", "episode_lengths", "episode_starts")
_SUCCESS = ("success", "successes", "is_success", "outcome", "outcomes")


def npz_files(path: Path) -> list[Path]:
    return files_in(path, (".npz",))


def read_npz(path: Path, columns: Columns) -> Recording:
    allowance = Allowance(path)
    files = [_File(file, columns, allowance, alone=path.is_file()) for file in npz_files(path)]
    episodes = {
        name if path.is_file() else f"{file.path.stem}/{name}".removesuffix("/"): (file, number)
        for file in files
        for number, name in enumerate(file.names)
    }
    first = files[0]
    kinds = {key: first.track(key, 0).kind for key in first.stepwise}
    observed = [key for key in by_number(kinds) if key.lower().startswith("obs") and not is_intervention(key)]
    archive = Archive(
        "NPZ",
        path,
        list(episodes),
        kinds,
        _Visitor(episodes),
        observation=observed or [key for key in kinds if key.lower() in ("state", "states")],
        action=first.actions,
        success=[key for key in kinds if key.lower() in _SUCCESS],
        later=[key for file in files for key in file.stepwise],
    )
    recording = gather(archive, columns)
    notes = [*recording.notes, first.dividing]
    if pickled := [key for key, member in first.members.items() if member.dtype.hasobject]:
        notes.append(f"Left out, because a pickle could run code: {listed(pickled)}.")
    return replace(recording, notes=notes, fps=first.fps())


class _File:
    """One archive, and the rows of each of its episodes."""

    def __init__(self, path: Path, columns: Columns, allowance: Allowance, alone: bool) -> None:
        self.path, self.members, self._allowance = path, members_of(path), allowance
        usual = [key for key in by_number(self.members) if key.lower().startswith("action") or key == "acts"]
        plain = [key for key in usual if key.lower() in ("action", "actions")]
        self.actions = columns.several("action", self.members, plain or usual, path)
        self.frames = self._count(self.members[self.actions[0]])
        allowance.spend(steps=self.frames)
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
        self._labels.update(intervention_columns(self.members))
        self.stepwise = [key for key in self.members if key not in dividers and self._is_stepwise(key)]
        for key, member in self.members.items():
            if key.lower().startswith("obs") and key not in self.stepwise and not columns.observation:
                member.refuse_pickle()
                raise SurefootError(
                    f"{path}: {key} has shape {member.shape}, but there are {self.frames} actions. "
                    "Save one row for each step, or choose with --observation-column."
                )
        for key in (lower[name] for name in COUNTERS if lower.get(name) in self.stepwise):
            self._require_single_runs(key)
        self.forget()

    def forget(self) -> None:
        for member in self.members.values():
            member.forget()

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

    def _require_single_runs(self, counter: str) -> None:
        member = self.members[counter]
        if member.dtype.kind in "iuf" and member.shape[1:] in ((), (1,)):
            for name, span in zip(self.names, self.spans, strict=True):
                clock = member[span.start : span.stop].ravel().astype(np.float64)
                require_one_run(clock, f"{self.path}, episode {name or self.path.stem}: {counter}")

    def _count(self, actions: Member) -> int:
        actions.refuse_pickle()
        if len(actions.shape) not in (1, 2) or not all(actions.shape):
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
        firsts = marks[:0]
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
                firsts = marks[np.r_[0, ends[:-1]]]
            self._allowance.spend(episodes=len(ends))
            names = [name.removesuffix(".0") for name in firsts.astype(str).tolist()]
            sound = ends.size and ends[-1] == self.frames and (np.diff(ends, prepend=0) >= 1).all()
            sound = sound and not (ends % 1).any()
        if not sound or len(set(names)) < len(names):
            raise SurefootError(
                f"{self.path}: {key} does not divide its {self.frames} steps into episodes. "
                "Each episode's rows must be together under its own name, and every row must belong to one."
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
                self._latest.forget()
                self._latest = file
            yield {key: file.track(key, number) for key in keys if key in file.stepwise}
