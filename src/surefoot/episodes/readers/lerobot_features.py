"""A LeRobot dataset's features, frame by frame and on demand: numbers, embedded images and videos."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import Allowance
from surefoot.base.types import Array
from surefoot.episodes.parquet import open_parquet
from surefoot.episodes.readers.files import Downloads
from surefoot.episodes.readers.footage import Footage, decode_image
from surefoot.episodes.readers.lerobot_meta import Entry, Info, video_of
from surefoot.episodes.readers.video import frames_at, video_digest


@dataclass(frozen=True, eq=False)
class Features:
    root: Path
    info: Info
    entries: Mapping[str, Entry]  # by the episode's name
    files: Mapping[Path, int]  # and the number of rows in each
    places: Mapping[str, Array]  # by the episode's name, each frame's row, counting through the files
    columns: Sequence[str]
    downloads: Downloads

    def numbers(self, column: str, episode: str) -> Iterator[Array]:
        stated = self.info.features.get(column)
        dtype = np.float32 if stated and stated.dtype == "float32" else None
        return (np.atleast_1d(np.array(cell, dtype)) for cell in self._cells(column, episode))

    def cameras(self) -> tuple[dict[str, Footage], dict[str, str]]:
        """Those that can be read, and what is wrong with each of the others."""
        usable, unusable = {}, {}
        for name, feature in self.info.features.items():
            if not feature.is_camera:
                continue
            if feature.is_depth:
                unusable[name] = "it is a depth map"
            elif name in self.columns and self._holds_bytes(name):
                usable[name] = Footage(partial(self._images, name), partial(self._encoded, name))
            elif feature.dtype == "image":
                unusable[name] = "the data files do not hold its images"
            elif fault := self._video_fault(name):
                unusable[name] = fault
            else:
                usable[name] = Footage(partial(self._video, name), partial(self._video_content, name))
        return usable, unusable

    @cached_property
    def _starts(self) -> tuple[list[Path], Array]:
        return list(self.files), np.cumsum([0, *self.files.values()])

    def _cells(self, column: str, episode: str) -> Iterator[Any]:
        """One episode's values, from only the row groups that hold it."""
        places = self.places[episode]
        files, firsts = self._starts
        homes = np.searchsorted(firsts, places, side="right") - 1
        for run in np.split(np.arange(len(places)), np.flatnonzero(np.diff(homes)) + 1):
            file, rows = files[homes[run[0]]], places[run] - firsts[homes[run]]
            with open_parquet(file, Allowance(file), [column]) as parquet:
                sizes = [parquet.metadata.row_group(i).num_rows for i in range(parquet.num_row_groups)]
                starts = np.cumsum([0, *sizes])
                first, last = np.searchsorted(starts, [rows.min(), rows.max()], side="right") - 1
                table = parquet.read_row_groups(range(first, last + 1), [column], use_threads=False)
                cells = table[column].take(rows - starts[first])
            del table
            yield from (cell.as_py() for cell in cells)

    def _holds_bytes(self, name: str) -> bool:
        """Early datasets left their images in files, and kept only a path."""
        file = next(file for file, rows in self.files.items() if rows)
        with decoding(file):
            metadata = pq.read_metadata(file)
            group = metadata.row_group(0)
            chunks = [group.column(i) for i in range(group.num_columns)]
            found = [chunk for chunk in chunks if chunk.path_in_schema == f"{name}.bytes"]
            return any(not chunk.statistics or not chunk.statistics.null_count for chunk in found)

    def _encoded(self, name: str, episode: str) -> Iterator[bytes]:
        for cell in self._cells(name, episode):
            if not cell or not cell["bytes"]:
                raise SurefootError(f"{self.root}, episode {episode} lacks an image of {name}. Restore it.")
            yield cell["bytes"]

    def _images(self, name: str, episode: str) -> Iterator[Array]:
        with decoding(f"{self.root}, episode {episode}: {name}"):
            yield from map(decode_image, self._encoded(name, episode))

    def _video_fault(self, name: str) -> str | None:
        for episode in self.places:
            try:
                file, _ = self._locate(name, episode)
            except LookupError as error:
                return str(error)
            if file not in self.downloads and not file.is_file():
                return f"{file.relative_to(self.root).as_posix()} is missing"
        return None

    def _locate(self, name: str, episode: str) -> tuple[Path, float]:
        entry = self.entries.get(episode) or Entry(episode_index=int(episode), length=0)
        return video_of(self.root, self.info, entry, name)

    def _clip(self, name: str, episode: str) -> tuple[Path, Array]:
        """The video that holds an episode, and the time in it of each frame."""
        file, start = self._locate(name, episode)
        if not file.is_file() and file in self.downloads:
            self.downloads[file]()
        if "timestamp" not in self.columns:
            return file, start + np.arange(len(self.places[episode])) / (self.info.fps or 1)
        return file, start + np.array(list(self._cells("timestamp", episode)), np.float64).ravel()

    def _video(self, name: str, episode: str) -> Iterator[Array]:
        yield from frames_at(*self._clip(name, episode))

    def _video_content(self, name: str, episode: str) -> Iterator[bytes]:
        file, times = self._clip(name, episode)
        yield video_digest(file) + times.tobytes()
