"""The formats that hold a named array for each feature: zarr, robomimic, Minari and NPZ."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import FREELY_UNPACKED, Allowance, check_pixels
from surefoot.base.types import Array
from surefoot.episodes.readers.columns import Choice, Columns
from surefoot.episodes.readers.footage import Footage, as_rgb, decode_image, is_image
from surefoot.episodes.readers.interventions import flags, intervention_columns
from surefoot.episodes.readers.outcomes import from_column
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.rows import Rows
from surefoot.episodes.readers.sessions import restarts

# bulk: a depth map, say, or a point cloud. other: dates, records or complex numbers.
Kind: TypeAlias = Literal["vector", "bulk", "camera", "text", "other"]

_BLOCK = 32  # steps held at a time
_LONGEST_VECTOR = 1000  # of a feature with several axes


@dataclass(frozen=True, eq=False)
class Track:
    """One feature of one episode. Nothing is read until it is asked for."""

    values: Any  # has a shape and a dtype, and gives a slice of its rows as an array
    rows: range  # which of them are this episode's steps
    encoded: bool = False  # each row is the bytes of an image file

    @classmethod
    def whole(cls, values: Any, steps: int) -> "Track":
        """All of an array's rows. A single value stands for each of the episode's steps."""
        if not values.shape:
            values = np.broadcast_to(values[()], steps)
        return cls(values, range(values.shape[0]))

    @property
    def kind(self) -> Kind:
        shape, dtype = self.values.shape[1:], self.values.dtype
        if self.encoded or is_image(shape, dtype):
            return "camera"
        if dtype.kind not in "biuf":
            return "text" if dtype.kind in "OSTU" else "other"
        return "bulk" if len(shape) > 1 and math.prod(shape) > _LONGEST_VECTOR else "vector"

    @property
    def step_bytes(self) -> int:
        """As declared, and once its numbers are float32."""
        return int(math.prod(self.values.shape[1:]) * max(self.values.dtype.itemsize, 4))

    def matrix(self) -> Array:
        """(steps, width)"""
        values = np.asarray(self.values[self.rows.start : self.rows.stop])
        return values.reshape(len(values), math.prod(values.shape[1:]))

    def steps(self) -> Iterator[Array]:
        block = min(_BLOCK, FREELY_UNPACKED // (self.step_bytes + 1) + 1)
        for start in self.rows[::block]:
            yield from self.values[start : min(start + block, self.rows.stop)]


# Opens the source once, and yields those of the keys that each of the episodes has.
Visit: TypeAlias = Callable[[Sequence[str], Collection[str]], Iterator[Mapping[str, Track]]]


@dataclass(frozen=True, eq=False)
class Archive:
    """A source of tracks, and the keys that its format uses by convention."""

    format: str
    source: Path
    names: Sequence[str]  # of the episodes
    kinds: Mapping[str, Kind]
    visit: Visit
    observation: Sequence[str]
    action: Sequence[str]
    success: Sequence[str] = ("success",)
    scene: str | None = None
    later: Collection[str] = ()  # keys that only episodes after the first may have


def keys_of(kinds: Mapping[str, Kind], *wanted: Kind) -> list[str]:
    return [key for key, kind in kinds.items() if kind in wanted]


def gather(archive: Archive, columns: Columns) -> Recording:
    """Read the chosen vectors and labels of every episode. Everything else stays on disk."""
    choice, source = _choose(archive, columns), archive.source
    values, lengths, taken = _load(archive, choice)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    rows = Rows.of(source, archive.names, owners, values, choice, np.arange(len(owners)), labels={})
    for name, group in zip(rows.names, rows.groups, strict=True):
        if rows.times is not None:
            require_one_run(rows.times[group], f"{source}, episode {name}: {choice.timestamp}")
    steps = partial(_steps, archive, dict(zip(archive.names, lengths, strict=True)))
    return Recording(
        archive.format,
        rows,
        *from_column(rows, choice.success, values[choice.success][:, 0] if choice.success else None),
        notes=choice.notes(keys_of(archive.kinds, "vector", "bulk")),
        numbers={key: partial(steps, key, _stored) for key in keys_of(archive.kinds, "vector", "bulk")},
        cameras={
            key: Footage(partial(steps, key, _pictured), partial(steps, key, _content))
            for key in keys_of(archive.kinds, "camera")
        },
        scene=archive.scene if archive.scene in keys_of(archive.kinds, "vector") else None,
        interventions=taken if choice.interventions else None,
    )


def require_one_run(clock: Array, where: str) -> None:
    with np.errstate(all="ignore"):
        again = next(restarts(clock), None)
    if again is not None:
        raise SurefootError(
            f"{where} starts again at frame {again}, so these are two episodes. Store each as one of its own."
        )


def _choose(archive: Archive, columns: Columns) -> Choice:
    kinds, source = archive.kinds, archive.source
    vectors = keys_of(kinds, "vector")
    usual = [key for key in archive.observation if key in vectors]
    marks = keys_of(kinds, "vector", "text")
    usual_mark = next((key for key in archive.success if key in marks), "")
    success = columns.one("success", marks, usual_mark, source)
    choice = Choice(
        columns.several("observation", kinds, usual, source, optional="camera" in kinds.values()),
        columns.several("action", kinds, archive.action, source),
        timestamp=columns.one("timestamp", vectors, "timestamp", source),
        success=success,
        interventions=intervention_columns([*kinds, *archive.later], success),
    )
    for key in (*choice.observation, *choice.action):
        if kinds[key] == "camera":
            raise SurefootError(f"{source}: {key} holds images: name it with --camera.")
        if kinds[key] in ("text", "other"):
            what = "text" if kinds[key] == "text" else "no real numbers"
            raise SurefootError(f"{source}: {key} holds {what}: name another column.")
    return choice


def _load(archive: Archive, choice: Choice) -> tuple[dict[str, Array], list[int], Array]:
    """The chosen columns, each (frames, width); the episodes' lengths; and a flag where a person played."""
    parts: dict[str, list[Array]] = {key: [] for key in choice.names}
    lengths, taken, allowance = [], [], Allowance(archive.source)
    keys = list(dict.fromkeys([*choice.names, *choice.interventions]))
    with decoding(archive.source):
        for name, tracks in zip(archive.names, archive.visit(archive.names, keys), strict=True):
            where = f"{archive.source}, episode {name}"
            lengths.append(len(_track(tracks, choice.action[0], where).rows))
            allowance.spend(steps=lengths[-1], episodes=1)
            for key, matrices in parts.items():
                track = _track(tracks, key, where, lengths[-1])
                if track.kind != archive.kinds[key]:
                    raise SurefootError(
                        f"{where}: {key} is of another type than before. Repair or remove it."
                    )
                allowance.spend(lengths[-1] * track.step_bytes)
                matrices.append(track.matrix())
                if (width := matrices[-1].shape[1]) != matrices[0].shape[1]:
                    raise SurefootError(
                        f"{where}: {key} has {width} values a step, but {matrices[0].shape[1]} in episode "
                        f"{archive.names[0]}. Keep only episodes of one robot together."
                    )
            taken.append(np.zeros(lengths[-1], bool))  # an episode that lacks these columns had no help
            for key in (key for key in choice.interventions if key in tracks):
                track = _track(tracks, key, where, lengths[-1])
                allowance.spend(lengths[-1] * track.step_bytes)
                taken[-1] |= flags(track.matrix(), f"{where}: {key}")
        values = {key: np.concatenate(matrices) for key, matrices in parts.items()}
    if wide := [key for key in choice.labels if values[key].shape[1] != 1]:
        raise SurefootError(f"{archive.source}: {wide[0]} is not one value a step. Name another column.")
    return values, lengths, np.concatenate(taken)


def _track(tracks: Mapping[str, Track], key: str, where: str, steps: int | None = None) -> Track:
    if key not in tracks:
        raise SurefootError(f"{where} lacks {key}, which the first episode has. Repair or remove it.")
    if steps not in (None, found := len(tracks[key].rows)):
        raise SurefootError(
            f"{where}: {key} has {found} steps, but there are {steps} actions. Make them equal."
        )
    return tracks[key]


def _steps(
    archive: Archive,
    lengths: Mapping[str, int],
    key: str,
    form: Callable[[Track, Array], Any],
    episode: str,
) -> Iterator[Any]:
    where = f"{archive.source}, episode {episode}"
    with decoding(f"{where}: {key}"):
        for tracks in archive.visit([episode], [key]):
            track = _track(tracks, key, where, lengths[episode])
            check_pixels(math.prod(sorted(track.values.shape[1:])[-2:]), f"{where}: {key}")
            Allowance(archive.source).check(track.step_bytes)
            yield from (form(track, step) for step in track.steps())


def _stored(track: Track, step: Array) -> Array:
    return np.array(step)


def _pictured(track: Track, step: Array) -> Array:
    return decode_image(bytes(step)) if track.encoded else as_rgb(step)


def _content(track: Track, step: Array) -> bytes:
    return bytes(step) if track.encoded else f"{step.shape}{step.dtype}".encode() + step.tobytes()
