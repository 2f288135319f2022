"""Keeping an output clear of the inputs that it is made from."""

import os
from pathlib import Path

from surefoot.base.errors import SurefootError


def require_apart(output: Path, source: Path) -> None:
    """Refuse an output that would replace `source`: itself, a folder above it, or the output's own drafts."""
    final = real(output)
    drafts = Path(f"{final}.unfinished"), final.parent / f".{final.name}.unfinished"
    way = [source, *(link for link in source.absolute().parents if link.is_symlink())]
    stops = [real(source), *(real(step.parent) / step.name for step in way if step.is_symlink())]
    for place in (final, *drafts):
        if any(is_within(stop, place) for stop in stops):
            raise SurefootError(
                f"Writing {output} would destroy the input {source}, so it is refused, even with "
                "--overwrite. Choose another name for the output."
            )


def is_within(path: Path, folder: Path) -> bool:
    """Whether it is that folder or lies in it, also where letter case or a mount gives it a second name."""
    if path.is_relative_to(folder):
        return True
    return folder.exists() and any(
        above.exists() and above.samefile(folder) for above in (path, *path.parents)
    )


def real(path: Path) -> Path:
    """With its links followed. One that loops is left for whoever opens it to refuse."""
    return Path(os.path.realpath(path))
