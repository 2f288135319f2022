"""The files of a recording that is one file, or a folder of them."""

import zipfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TypeAlias

from surefoot.base.errors import SurefootError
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
