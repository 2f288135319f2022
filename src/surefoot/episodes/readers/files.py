"""The files of a recording that is one file, or a folder of them.

A recording may come from anyone, so it is read only from ordinary files inside its own folder.
"""

import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from surefoot.base.errors import SurefootError
from surefoot.base.overlaps import real
from surefoot.episodes.readers.columns import by_number

Downloads: TypeAlias = Mapping[Path, Callable[[], object]]  # files still on the Hub, and how to fetch each


def files_in(path: Path, suffixes: Collection[str]) -> list[Path]:
    """In numerical order, without hidden files and a spreadsheet's locks."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in suffixes and path.is_file() else []
    names = (file.name for file in path.iterdir() if file.suffix.lower() in suffixes)
    return [path / name for name in by_number(sorted(names)) if not name.startswith((".", "~$"))]


def open_zip(file: Path) -> zipfile.ZipFile:
    """Of zip's methods, Python unpacks only deflate a bounded piece at a time."""
    archive = zipfile.ZipFile(file)
    if {member.compress_type for member in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        archive.close()
        raise SurefootError(
            f"{file} is compressed by a method other than deflate. Unpack it, or zip it again."
        )
    return archive


def require_inside(folder: Path, entries: Iterable[Path]) -> None:
    """Refuse any of a folder's entries that leads out of it, or that reading might never finish."""
    home = folder.resolve()
    for entry in entries:
        linked = entry.is_symlink() and not _is_blob(entry)
        if linked and not (target := real(entry)).is_relative_to(home):
            raise SurefootError(
                f"{entry} is a link to {target}, outside the recording's folder. "
                "If you made that link, pass --follow-links."
            )
        if entry.is_fifo() or entry.is_char_device() or entry.is_block_device():
            raise SurefootError(f"{entry} is a pipe or a device, not a file. Remove it.")


def _is_blob(link: Path) -> bool:
    """The Hugging Face cache keeps `datasets--…/snapshots/…` as links into `datasets--…/blobs`."""
    place = link.parent.resolve()
    blobs = real(place / link.readlink().parent)
    cached = blobs.name == "blobs" and blobs.parent.name.startswith("datasets--")
    return cached and place.is_relative_to(blobs.parent / "snapshots") and link.is_file()
