"""A journal: a saved folder that gains a small store as soon as an episode, or a block of them, has ended.

A store is named `episodes-TIME-RUN-KEY`. The key stands for who played where, so resuming reads only the
stores that it needs.

Its episodes have one set of columns and one rate. Where they have not, as when two unlike recorders started
at once, `JOURNAL/part-1`, `JOURNAL/part-2` and so on each name those that belong together.
"""

import re
import time
import uuid
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import CONFIG, kind_of, new_folder, open_folder
from surefoot.base.limits import LIST_BYTES, read_text
from surefoot.base.resuming import progress_folder
from surefoot.base.types import Location, Settings
from surefoot.episodes.layouts import difference, reordered, shared
from surefoot.episodes.model import Episode, Episodes, Schema
from surefoot.episodes.store import read_store, write

_PRIVATE = "only"  # the run of a journal that is kept for resuming, and never read whole


class Journal:
    """Opens the journal at `path`, or starts one. Several runs may append at once, and never mix.

    With `resume`, it goes on with the latest run that played what this one first asks for.
    """

    def __init__(self, path: Location, resume: bool = False, run: str | None = None) -> None:
        self.path, self._resume = Path(path).resolve(), resume
        self._run = run or (None if resume else _new_run())
        self._latest, self._admitted = 0, set[Schema]()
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
        return cls(folder / "episodes", resume=True, run=_PRIVATE) if (folder := progress_folder()) else None

    def admit(self, schema: Schema) -> None:
        """Refuse episodes that could not be read with those here. Call it before they are played."""
        if self._run == _PRIVATE or schema in self._admitted:
            return
        faults = [_misfit(schema, part) for part in _parts(_schemas(self.path).values())]
        if faults and all(faults):
            raise SurefootError(
                f"These episodes do not fit those in {self.path}: {faults[0]}. Record as before, or name "
                "another folder, as the Recorder's path or with --journal."
            )
        self._admitted.add(schema)

    def append(self, episodes: Sequence[Episode], schema: Schema, key: str = "") -> None:
        self.admit(schema)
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


def is_part(path: Path) -> bool:
    """Whether this names a part of a journal."""
    named = re.fullmatch(r"part-\d{1,9}", path.name) and not path.exists()
    return bool(named) and kind_of(path.parent) == "journal"


def read_journal(path: Path, fps: float | None = None) -> Episodes:
    """A journal, or a part of one. `fps` replaces the rate of each episode."""
    journal, number = (path.parent, int(path.name.removeprefix("part-"))) if is_part(path) else (path, None)
    open_folder(journal, "journal", Settings)
    schemas = _schemas(journal)
    if number is None:
        schemas = {store: schema.but(fps=fps) for store, schema in schemas.items()}
    parts = _parts(schemas.values())
    if not parts:
        raise SurefootError(f"{path} holds no episodes.")
    if number is None and len(parts) > 1:
        names = ", ".join(
            str(journal / f"part-{i + 1}") for i in range(len(_parts(_schemas(journal).values())))
        )
        raise SurefootError(
            f"{journal} holds recordings that do not fit together: in the second, "
            f"{_misfit(parts[1][0], parts[0])}. No episode is lost. Read each by its own path: {names}."
        )
    if number is not None and not 1 <= number <= len(parts):
        raise SurefootError(f"{journal} has {len(parts)} part(s), counted from part-1.")
    part = parts[(number or 1) - 1]
    schema = shared(part)
    items = (
        reordered(e, own, schema) for store, own in schemas.items() if own in part for e in read_store(store)
    )
    return Episodes(tuple(items), schema, str(path), "Surefoot journal")


def _schemas(journal: Path) -> dict[Path, Schema]:
    """Each store's. Of stores with the same settings, only the first is opened."""
    found, parsed = {}, dict[str, Schema]()
    for store in _stores(journal):
        text = read_text(store / CONFIG, LIST_BYTES) if (store / CONFIG).is_file() else ""
        if text not in parsed:
            parsed[text] = open_folder(store, "episodes", Schema)
        found[store] = parsed[text]
    return found


def _parts(schemas: Iterable[Schema]) -> list[list[Schema]]:
    """The distinct schemas, in groups within which none differs from another."""
    parts: list[list[Schema]] = []
    for schema in dict.fromkeys(schemas):
        if (home := next((part for part in parts if not _misfit(schema, part)), None)) is None:
            parts.append([schema])
        else:
            home.append(schema)
    return parts


def _misfit(schema: Schema, part: Sequence[Schema]) -> str | None:
    return next(filter(None, (difference(schema, other) for other in part)), None)


def _stores(journal: Path) -> list[Path]:
    return sorted(journal.glob("episodes-*-*-*"))


def _new_run() -> str:
    return uuid.uuid4().hex[:8]
