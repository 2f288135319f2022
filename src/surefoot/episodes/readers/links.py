"""A recording may come from anyone, so it is read only from ordinary files inside its own folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from surefoot.base.errors import SurefootError


def require_inside(folder: Path, entries: Iterable[Path]) -> None:
    """Refuse any of a folder's entries that leads out of it, or that reading might never finish."""
    home = folder.resolve()
    for entry in entries:
        linked = entry.is_symlink() and not _is_blob(entry)
        if linked and not (target := Path(os.path.realpath(entry))).is_relative_to(home):
            raise SurefootError(
                f"{entry} is a link to {target}, outside the recording's folder. "
                "If you made that link, pass --follow-links."
            )
        if entry.is_fifo() or entry.is_char_device() or entry.is_block_device():
            raise SurefootError(f"{entry} is a pipe or a device, not a file. Remove it.")


def _is_blob(link: Path) -> bool:
    """The Hugging Face cache keeps `datasets--…/snapshots/…` as links into `datasets--…/blobs`."""
    place = link.parent.resolve()
    blobs = Path(os.path.realpath(place / link.readlink().parent))
    cached = blobs.name == "blobs" and blobs.parent.name.startswith("datasets--")
    return cached and place.is_relative_to(blobs.parent / "snapshots") and link.is_file()
