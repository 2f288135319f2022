"""A journal: a saved folder that gains a small store as soon as an episode, or a block of them, has ended.

A store is named `episodes-TIME-RUN-KEY`. The key stands for who played where, so resuming reads only the
stores that it needs.
"""

import time
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of, new_folder, open_folder
from surefoot.base.resuming import progress_folder
from surefoot.base.types import Location, Settings
from surefoot.episodes.model import Episode, Episodes, Schema
from surefoot.episodes.store import read_store, write


class Journal:
    """Opens the journal at `path`, or starts one. Several runs may append at once, and never mix.

    With `resume`, it goes on with the latest run that played what this one first asks for.
    """

    def __init__(self, path: Location, resume: bool = False, run: str | None = None) -> None:
        self.path, self._resume = Path(path).resolve(), resume
        self._run = run or (None if resume else _new_run())
        self._latest = 0
        if kind_of(path) is None:
            with new_folder(path, "journal", Settings()):
                pass
        open_folder(path, "journal", Settings)

    @classmethod
    def given(cls, path: Location | None, resume: bool) -> "Journal | None":
        """The journal that a user names, if they do."""
        if resume and not (progress_folder() or (path and Path(path).exists())):
            raise SurefootError("There is nothing to resume. Give the --out or --journal of the stopped run.")
        return cls(path, resume) if path else None

    @classmethod
    def of_this_run(cls) -> "Journal | None":
        """The one that is kept inside `resumable`."""
        return cls(folder / "episodes", resume=True, run="only") if (folder := progress_folder()) else None

    def append(self, episodes: Sequence[Episode], schema: Schema, key: str = "") -> None:
        self._latest = max(time.time_ns(), self._latest + 1)
        write(Episodes(tuple(episodes), schema), self.path / f"episodes-{self._latest}-{self._run}-{key}")

    def recall(self, keys: Collection[str]) -> dict[str, list[Path]]:
        """The stores of this run for each key, the oldest first."""
        found: dict[str, list[Path]] = {key: [] for key in keys}
        stores = {store: store.name.split("-")[-2:] for store in (_stores(self.path) if self._resume else ())}
        if self._run is None:
            runs = [run for run, key in stores.values() if key in found]
            if stores and not runs:
                raise SurefootError(
                    f"{self.path} has no episode of this agent and environment with these settings. Give "
                    "the stopped run's own, or leave out --resume."
                )
            self._run = runs[-1] if runs else _new_run()
        for store, (run, key) in stores.items():
            if run == self._run and key in found:
                found[key].append(store)
        return found


def read_journal(path: Path) -> Episodes:
    open_folder(path, "journal", Settings)
    entries = [read_store(store) for store in _stores(path)]
    schema = entries[0].schema if entries else Schema(observation_names=(), action_names=())
    for entry in entries:
        entry.schema.require_sizes_of(schema, entry.source, entries[0].source)
    return Episodes(tuple(e for entry in entries for e in entry), schema, str(path), "Surefoot journal")


def _stores(journal: Path) -> list[Path]:
    return sorted(journal.glob("episodes-*-*-*"))


def _new_run() -> str:
    return uuid.uuid4().hex[:8]
