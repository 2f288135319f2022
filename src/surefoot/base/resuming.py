"""Keeping a long run's progress, so that it can go on after any stop.

    runs/x.unfinished/plan         what was asked for
                      episodes     a journal of the blocks that were played
                      training-…   each training's latest checkpoint
                      wrote-…      the output, if it was written and more was left to do

A resumed run starts again from the top, and finds each finished piece here, under a hash of its inputs.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from surefoot.base.claims import LOCK, claim, empty
from surefoot.base.errors import NoRoomError, SurefootError
from surefoot.base.folders import WROTE, check_output, folder_hash, is_saved_folder, new_folder, open_folder
from surefoot.base.progress import announce
from surefoot.base.source import source_hash
from surefoot.base.types import Location, Settings

_PLAN, _PIECES = "plan", ("episodes/episodes-*", "training-*", f"{WROTE}*")
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


class _Plan(Settings):
    settings: dict[str, Any]
    code: str


def progress_folder() -> Path | None:
    """Where the current run keeps its progress, if it does."""
    return _folder.get()


def is_own_output(out: Path) -> bool:
    """Whether the stopped run wrote this, so that its resumption may write it again."""
    return is_saved_folder(out) and Path(f"{out.resolve()}.unfinished", WROTE + folder_hash(out)).exists()


@contextmanager
def resumable(
    out: Location, settings: Mapping[str, Any] | None = None, *, resume: bool = True, overwrite: bool = False
) -> Iterator[None]:
    """Keep what is played and trained inside this block in `OUT.unfinished`, until the block ends well.

    Progress that is there already is taken up, if its `settings` were the same. Without `resume` it is
    refused, or with `overwrite` dropped.
    """
    shown, folder = Path(out), Path(f"{Path(out).resolve()}.unfinished")
    plan = _Plan(settings=json.loads(json.dumps(dict(settings or {}), default=str)), code=source_hash())
    _require_ours(folder)
    with claim(folder, shown):
        token = _folder.set(folder)
        try:
            if _has_progress(folder) and (resume or not overwrite):
                _take_up(open_folder(folder / _PLAN, "unfinished run", _Plan), plan, shown, resume)
            else:
                _drop(folder)
                with new_folder(folder / _PLAN, "unfinished run", plan):
                    pass
            yield
        except BaseException as stop:
            if not _has_progress(folder):
                _drop(folder)
            elif isinstance(stop, KeyboardInterrupt | NoRoomError):
                announce(f"What is done is kept in {shown}.unfinished. Add --resume to go on.")
            raise
        else:
            _drop(folder)
        finally:
            _folder.reset(token)


def _require_ours(folder: Path) -> None:
    check_output(folder / ".probe", overwrite=False)  # that it can be written
    if any(folder.glob("*")) and not (folder / LOCK).exists():
        raise SurefootError(f"{folder} is in the way. Move it, or choose another name.")


def _has_progress(folder: Path) -> bool:
    return (folder / _PLAN).exists() and any(any(folder.glob(piece)) for piece in _PIECES)


def _take_up(earlier: _Plan, plan: _Plan, out: Path, resume: bool) -> None:
    if not resume:
        raise SurefootError(
            f"{out}.unfinished holds a run that was stopped. Add --resume to go on with it, or --overwrite "
            "to start afresh."
        )
    for name in earlier.settings | plan.settings:
        if (before := earlier.settings.get(name)) != (now := plan.settings.get(name)):
            raise SurefootError(
                f"The run in {out}.unfinished had other settings: {name} was {before}, and is now {now}. "
                "Give the same ones, or --overwrite in place of --resume to start afresh."
            )
    announce("Resuming." + (earlier.code != plan.code) * " Surefoot's source has changed since.")


def _drop(folder: Path) -> None:
    """The plan goes first and at once, so that what a kill leaves of the rest is never taken up."""
    if (folder / _PLAN).exists():
        (folder / _PLAN).rename(folder / ".dropped")
    empty(folder)
