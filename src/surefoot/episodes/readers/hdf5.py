"""HDF5 files, as robomimic and Minari write them: a group for each episode."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surefoot.base.errors import SurefootError, decoding, import_extra
from surefoot.base.limits import Allowance


@contextmanager
def open_hdf5(file: Path) -> Iterator[Any]:
    h5py = import_extra("h5py", "hdf5")
    with decoding(file), h5py.File(file, "r") as opened:
        yield opened


def check_hdf5(file: Path, follow_links: bool) -> None:
    """Refuse a file that takes anything from another, in any of HDF5's three ways, or has huge chunks."""
    h5py, allowance = import_extra("h5py", "hdf5"), Allowance(file)

    def refuse(name: str) -> None:
        if not follow_links:
            raise SurefootError(
                f"{file}: {name} is taken from another file. If you made it so, pass --follow-links."
            )

    with open_hdf5(file) as opened:
        links: dict[bytes, int] = {}
        opened.id.links.visit(lambda name, link: links.update({name: link.type}), info=True)
        for name, kind in links.items():
            if kind == h5py.h5l.TYPE_SOFT:  # it can leave the file only through another link
                continue
            if kind != h5py.h5l.TYPE_HARD:
                refuse(name.decode())
            elif isinstance(member := h5py.h5o.open(opened.id, name), h5py.h5d.DatasetID):
                storage = member.get_create_plist()
                if storage.get_layout() == h5py.h5d.VIRTUAL or storage.get_external_count():
                    refuse(name.decode())
                if storage.get_layout() == h5py.h5d.CHUNKED:
                    allowance.check(math.prod(storage.get_chunk()) * member.dtype.itemsize)


def arrays_in(group: Any) -> list[str]:
    """The path of every array below a group. Each group is entered once, however it is linked."""
    groups, seen, arrays = [("", group)], {group}, []
    for above, parent in groups:
        for name, member in parent.items():
            if hasattr(member, "shape"):
                arrays.append(f"{above}{name}")
            elif hasattr(member, "items") and member not in seen:
                seen.add(member)
                groups.append((f"{above}{name}/", member))
    return arrays
