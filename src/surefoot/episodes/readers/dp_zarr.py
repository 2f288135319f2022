"""Diffusion Policy's replay buffer: `data/<key>` arrays and `meta/episode_ends`, in a folder or a zip."""

import json
import math
import zipfile
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import numpy as np

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.columns import Choice, Columns, dimension_names
from surefoot.episodes.readers.damage import decoding
from surefoot.episodes.readers.rows import Rows

_ENDS = "meta/episode_ends"
_ARRAY_FILES = (".zarray", "zarr.json")  # in zarr's formats 2 and 3


def is_zarr(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() == ".zip"
    return any((path / name).exists() for name in (".zgroup", "zarr.json", _ENDS))


def read_zarr(path: Path, columns: Columns) -> Episodes:
    columns.refuse(path, f"{_ENDS} divides its episodes", "episode")
    with ExitStack() as stack:
        buffer = _Buffer(path, stack)
        lengths = buffer.lengths()
        observation = columns.several("observation", buffer.keys, ["state"], path)
        action = columns.several("action", buffer.keys, ["action"], path)
        timestamp = columns.one("timestamp", buffer.keys, "timestamp", path)
        success = columns.one("success", buffer.keys, "success", path)
        frames = int(lengths.sum())
        values = {key: buffer.column(key, frames) for key in (*observation, *action)}
        times = buffer.label(timestamp, frames, "timestamp")
        flags = buffer.label(success, frames, "success")
    rows = Rows(
        source=path,
        names=[str(i) for i in range(len(lengths))],
        owners=np.repeat(np.arange(len(lengths)), lengths),
        observations=np.hstack([values[key] for key in observation]),
        actions=np.hstack([values[key] for key in action]),
        observation_names=dimension_names({key: values[key] for key in observation}),
        action_names=dimension_names({key: values[key] for key in action}),
        times=times,
        frames=np.arange(frames),
    )
    outcomes, verdict = rows.flagged_outcomes(success, flags)
    notes = [*Choice(observation, action, timestamp=timestamp, success=success).notes(buffer.keys), verdict]
    return rows.episodes("Diffusion Policy zarr", outcomes, columns.fps, notes)


class _Buffer:
    """An open replay buffer. Arrays are opened one by one, so an unused one needs no codec."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.zarr, self.path = import_extra("zarr", "zarr"), path
        self.top: Path | zipfile.Path = path
        with decoding(path):
            if path.is_dir():
                self.store = self.zarr.storage.LocalStore(path, read_only=True)
                found = (file for name in _ARRAY_FILES for file in path.glob(f"*/*/{name}"))
                files = [PurePosixPath(file.relative_to(path).as_posix()) for file in found]
            else:
                archive = stack.enter_context(zipfile.ZipFile(path))
                # Closes itself when dropped. Its close() fails if nothing was read first.
                self.store = self.zarr.storage.ZipStore(path, mode="r")
                self.top = zipfile.Path(archive)
                files = [PurePosixPath(name) for name in archive.namelist()]
        arrays = {file.parent for file in files if file.name in _ARRAY_FILES}
        roots = [array.parent.parent for array in arrays if array.match(_ENDS)]  # a zip may hold the folder
        if len(roots) != 1:
            raise SurefootError(
                f"{path} is not one Diffusion Policy replay buffer: it has {len(roots) or 'no'} {_ENDS}. "
                "Give a buffer's own folder, and unpack a zip of anything else."
            )
        self.root = roots[0]
        self.keys = sorted(array.name for array in arrays if array.parent == self.root / "data")

    def lengths(self) -> Array:
        ends = self._load(_ENDS)
        if not ends.size:
            raise SurefootError(f"{self.path} holds no episodes.")
        if (
            ends.ndim != 1
            or ends.dtype.kind not in "iu"
            or (np.diff(ends.astype(np.int64), prepend=0) < 1).any()
        ):
            raise SurefootError(
                f"{self.path}: {_ENDS} must be positive whole numbers that rise. Restore it from a copy."
            )
        return np.diff(ends.astype(np.int64), prepend=0)

    def column(self, key: str, frames: int, sparse: bool = False) -> Array:
        """(frames, width) numbers."""
        values = self._load(f"data/{key}", sparse)
        if values.shape[:1] != (frames,):
            raise SurefootError(
                f"{self.path}: data/{key} has shape {values.shape}, but {_ENDS} counts {frames} frames. "
                "Restore it from a copy."
            )
        return values.reshape(frames, math.prod(values.shape[1:]))

    def label(self, key: str | None, frames: int, role: str) -> Array | None:
        """(frames,) numbers, if there is such a column."""
        if key is None:
            return None
        values = self.column(key, frames, sparse=True)
        if values.shape[1] != 1:
            raise SurefootError(
                f"{self.path}: data/{key} is not one number a step. Name another with --{role}-column."
            )
        return values[:, 0].astype(np.float64)

    def _load(self, name: str, sparse: bool = False) -> Array:
        """A whole array. Zarr reads a lost chunk as its fill value, so only a `sparse` one may lack any."""
        where, inside = self.path / name, (self.root / name).as_posix()
        folder = self.top / inside
        with decoding(where):
            headers = [json.loads((folder / f).read_bytes()) for f in _ARRAY_FILES if (folder / f).exists()]
            codecs = [header.get(key) for header in headers for key in ("filters", "compressor", "codecs")]
            if "pickle" in str(codecs).lower():
                raise SurefootError(f"{where} is a pickle, which could run code. Save it as plain numbers.")
            array = self.zarr.open_array(self.store, path=inside, mode="r")
            if array.dtype.kind not in "biuf" or array.ndim > 3:
                raise SurefootError(
                    f"{where} holds images or text, not a vector a step. "
                    "Name other columns with --observation-column or --action-column."
                )
            grid = np.ceil(np.divide(array.shape, array.shards or array.chunks)).astype(int)
            chunks = map(array.metadata.encode_chunk_key, np.ndindex(*grid))
            if not sparse and (lost := next((key for key in chunks if not (folder / key).exists()), None)):
                raise SurefootError(
                    f"{where} lacks its chunk {lost}. Restore it from a copy or, if those rows really "
                    f"are all {array.fill_value}, save it with write_empty_chunks."
                )
            return np.asarray(array[...])
