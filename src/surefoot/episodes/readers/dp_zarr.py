"""Diffusion Policy's replay buffer: `data/<key>` arrays and `meta/episode_ends`, in a folder or a zip."""

import json
import math
import operator
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError, decoding, import_extra
from surefoot.base.limits import SETTINGS_BYTES, Allowance
from surefoot.base.types import Array
from surefoot.episodes.readers.columns import Columns, matching
from surefoot.episodes.readers.files import open_zip
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.tracks import Archive, Track, gather

_ENDS = "meta/episode_ends"
_ARRAY_FILES = {3: "zarr.json", 2: ".zarray"}  # by zarr's format
# Codecs that only rearrange or compress numbers and text. Another might run its content, as pickle does.
_CODECS = {
    *("bytes", "transpose", "sharding_indexed", "vlen-utf8", "vlen-bytes", "crc32", "crc32c", "adler32"),
    *("blosc", "zstd", "zlib", "gzip", "lz4", "bz2", "lzma", "shuffle", "delta", "packbits", "bitround"),
    *("quantize", "fixedscaleoffset", "fletcher32", "imagecodecs_jpeg2k", "imagecodecs_jpegxl"),
}
_CHUNK_BYTES = 2**14  # what an absent chunk counts as, for the time that it takes to fill in


def is_zarr(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() == ".zip"
    return any((path / name).exists() for name in (".zgroup", "zarr.json", _ENDS))


def read_zarr(path: Path, columns: Columns) -> Recording:
    columns.refuse(path, f"{_ENDS} divides its episodes", "episode")
    buffer = _Buffer(path)
    spans = {str(i): range(*span) for i, span in enumerate(pairwise([0, *buffer.ends().tolist()]))}
    frames = spans[str(len(spans) - 1)].stop
    arrays = {key: _Array(buffer, f"data/{key}", frames) for key in buffer.keys}
    for pattern in (*(columns.observation or ["state"]), *(columns.action or ["action"])):
        for key in matching(pattern, arrays):
            arrays[key].dense = True
    kinds = {key: Track(array, range(frames)).kind for key, array in arrays.items()}
    visit = partial(_visit, arrays, spans)
    archive = Archive(
        "Diffusion Policy zarr", path, list(spans), kinds, visit, ["state"], ["action"], scene="state"
    )
    return gather(archive, columns)


class _Buffer:
    """A replay buffer's store. Its files close themselves when it is dropped."""

    def __init__(self, path: Path) -> None:
        zarr, self.path = import_extra("zarr", "zarr"), path
        self.allowance = Allowance(path)
        self.top: Path | zipfile.Path = path
        with decoding(path):
            if path.is_dir():
                self.store = zarr.storage.LocalStore(path, read_only=True)
                found = (file for name in _ARRAY_FILES.values() for file in path.glob(f"*/*/{name}"))
                files = [PurePosixPath(file.relative_to(path).as_posix()) for file in found]
            else:
                archive = open_zip(path)
                self.allowance.check(max((member.file_size for member in archive.infolist()), default=0))
                self.store, self.top = zarr.storage.ZipStore(path, mode="r"), zipfile.Path(archive)
                files = [PurePosixPath(name) for name in archive.namelist()]
        arrays = {file.parent for file in files if file.name in _ARRAY_FILES.values()}
        roots = [array.parent.parent for array in arrays if array.match(_ENDS)]  # a zip may hold the folder
        if len(roots) != 1:
            raise SurefootError(
                f"{path} is not one Diffusion Policy replay buffer: it has {len(roots) or 'no'} {_ENDS}. "
                "Give a buffer's own folder, and unpack a zip of anything else."
            )
        self.root = roots[0]
        self.keys = sorted(array.name for array in arrays if array.parent == self.root / "data")

    def ends(self) -> Array:
        ends = _Array(self, _ENDS, None)[:]
        if not ends.size:
            raise SurefootError(f"{self.path} holds no episodes.")
        self.allowance.spend(episodes=ends.size)
        whole = ends.ndim == 1 and ends.dtype.kind in "iu"
        if not whole or (np.diff(ends.astype(np.int64), prepend=0) < 1).any():
            raise SurefootError(
                f"{self.path}: {_ENDS} must be positive whole numbers that rise. Restore it from a copy."
            )
        return ends


class _Array:
    """Described by its header, and opened only when sliced: an unused one needs no codec."""

    def __init__(self, buffer: _Buffer, name: str, frames: int | None) -> None:
        self._buffer, self._frames, self._where = buffer, frames, buffer.path / name
        self._inside = (buffer.root / name).as_posix()
        self._folder = buffer.top / self._inside
        self._format, file = next(
            (n, f) for n, name in _ARRAY_FILES.items() if (f := self._folder / name).exists()
        )
        with decoding(self._where), file.open("rb") as stream:
            header = json.loads(stream.read(SETTINGS_BYTES))
            self.shape = tuple(map(operator.index, header["shape"]))
            used = _codecs_in([header.get(key) for key in ("filters", "compressor", "codecs")])
            self._unsafe = sorted(set(used) - _CODECS)
        self.dense = frames is None or len(self.shape) > 3  # flags and the like may omit chunks of zeros
        try:
            self.dtype = np.dtype(header.get("dtype") or header["data_type"])
        except (KeyError, TypeError, ValueError, SyntaxError):  # text, in zarr's own spelling
            self.dtype = np.dtype(object)
        if self._unsafe and self.dtype.hasobject:
            self.dtype = np.dtype(float)  # so that choosing it leads to the refusal below

    def __getitem__(self, rows: slice) -> Array:
        with decoding(self._where):
            return np.asarray(self._opened[rows])

    @cached_property
    def _opened(self) -> Any:
        """Vectors are read whole, since episodes share chunks. Images stay on disk."""
        if self._unsafe:
            raise SurefootError(
                f"{self._where} is stored by the codec {self._unsafe[0]!r:.40}, which could run code. "
                "Save it as plain numbers."
            )
        if self._frames is not None and self.shape[:1] != (self._frames,):
            raise SurefootError(
                f"{self._where} has shape {self.shape}, but {_ENDS} counts {self._frames} frames. "
                "Restore it from a copy."
            )
        zarr, allowance = import_extra("zarr", "zarr"), self._buffer.allowance
        array = zarr.open_array(self._buffer.store, path=self._inside, mode="r", zarr_format=self._format)
        allowance.check(math.prod(array.shards or array.chunks) * array.dtype.itemsize)
        stays_on_disk = Track(self, range(0)).kind in ("camera", "bulk")
        if not stays_on_disk:
            allowance.spend(math.prod(self.shape) * max(array.dtype.itemsize, 1))
        if self.dense:
            self._require_chunks(array)
        else:
            allowance.spend(_CHUNK_BYTES * array.nchunks)
        return array if stays_on_disk else array[...]

    def _require_chunks(self, array: Any) -> None:
        """Zarr reads a lost chunk as its fill value."""
        grid = np.ceil(np.divide(array.shape, array.shards or array.chunks)).astype(int)
        for key in map(array.metadata.encode_chunk_key, np.ndindex(*grid)):
            if not (self._folder / key).exists():
                raise SurefootError(
                    f"{self._where} lacks its chunk {key}. Restore it from a copy or, if those rows really "
                    f"are all {array.fill_value}, save it with write_empty_chunks."
                )


def _codecs_in(settings: object) -> Iterator[str]:
    """The name of every codec in part of a header, however deep."""
    if isinstance(settings, dict):
        named = (settings[key] for key in ("id", "name") if key in settings)
        yield from (str(name).removeprefix("numcodecs.") for name in named)
        settings = list(settings.values())
    for part in settings if isinstance(settings, list) else ():
        yield from _codecs_in(part)


def _visit(
    arrays: Mapping[str, _Array], spans: Mapping[str, range], names: Sequence[str], keys: Collection[str]
) -> Iterator[dict[str, Track]]:
    return ({key: Track(arrays[key], spans[name]) for key in keys} for name in names)
