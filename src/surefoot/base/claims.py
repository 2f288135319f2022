"""Folders for work in progress, each held by one process at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surefoot.base.errors import SurefootError

LOCK = ".surefoot-lock"
held: set[Path] = set()  # by this process


@contextmanager
def claim(folder: Path, output: Path) -> Iterator[None]:
    """Hold a folder, in which `output` is being made. The hold ends with the process, however that dies.

    The folder is removed afterwards if nothing is left in it.
    """
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOCK).touch()  # first in and last out, so it also marks the folder as ours
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SurefootError(
            f"Another run is writing {output}. Wait for it, or choose another name."
        ) from error
    with lock:
        try:
            held.add(folder)
            yield
        finally:
            held.discard(folder)
            with suppress(OSError):
                if list(folder.iterdir()) == [folder / LOCK]:
                    (folder / LOCK).unlink()
                    folder.rmdir()


def empty(folder: Path) -> None:
    """Remove all that a claimed folder holds."""
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.name != LOCK:
            entry.unlink()
