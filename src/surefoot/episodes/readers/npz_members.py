"""The arrays of a NumPy archive: described by their headers, and read on demand. Pickles are never loaded."""

import math
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import Allowance
from surefoot.base.types import Array
from surefoot.episodes.readers.files import open_zip


@dataclass(frozen=True)
class Member:
    """One array of a file, read when it is first sliced."""

    file: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]

    def __getitem__(self, rows: slice | tuple[()]) -> Array:
        return np.asarray(self.values[rows])

    def forget(self) -> None:
        vars(self).pop("values", None)

    def refuse_pickle(self) -> None:
        if self.dtype.hasobject:
            raise SurefootError(
                f"{self.file}: {self.name} is a pickle, which could run code. Save plain arrays."
            )

    @cached_property
    def values(self) -> Array:
        self.refuse_pickle()
        with decoding(self.file), zipfile.ZipFile(self.file) as archive, archive.open(self.name) as stream:
            if len(self.shape) < 3 or not all(self.shape):
                Allowance(self.file).check(math.prod(self.shape) * max(self.dtype.itemsize, 1))
                return npy.read_array(stream, allow_pickle=False)
            shape, fortran, dtype = _header(stream)
            with tempfile.TemporaryFile() as unpacked:  # images may not fit in memory
                shutil.copyfileobj(stream, unpacked)
                unpacked.flush()
                return np.memmap(unpacked, dtype, "r", shape=shape, order="F" if fortran else "C")


def members_of(file: Path) -> dict[str, Member]:
    members = {}
    with decoding(file), open_zip(file) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as stream:
                shape, _, dtype = _header(stream)
                size = entry.file_size - stream.tell()
            fits = dtype.hasobject or math.prod(shape) * dtype.itemsize == size
            if min(shape, default=0) < 0 or not fits:
                raise ValueError(f"{entry.filename} claims the shape {shape}, and holds {size:,} bytes")
            members[entry.filename.removesuffix(".npy")] = Member(file, entry.filename, shape, dtype)
    return members


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    first_version = npy.read_magic(stream) == (1, 0)
    return npy.read_array_header_1_0(stream) if first_version else npy.read_array_header_2_0(stream)
