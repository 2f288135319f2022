"""HDF5 files, as robomimic and Minari write them: a group for each episode."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surefoot.base.errors import import_extra
from surefoot.episodes.damage import decoding


@contextmanager
def open_hdf5(file: Path) -> Iterator[Any]:
    h5py = import_extra("h5py", "hdf5")
    with decoding(file), h5py.File(file, "r") as opened:
        yield opened


def arrays_in(group: Any) -> Iterator[str]:
    """The path of every array below a group."""
    for name, member in group.items():
        if hasattr(member, "items"):
            yield from (f"{name}/{inner}" for inner in arrays_in(member))
        elif hasattr(member, "shape"):
            yield name
