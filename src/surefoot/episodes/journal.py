"""A journal: a saved folder that gains a small store for each episode, as soon as it has ended."""

import time
import uuid
from pathlib import Path

from surefoot.base.folders import kind_of, new_folder, open_folder
from surefoot.base.types import Location, Settings
from surefoot.episodes.model import Episode, Episodes, Schema
from surefoot.episodes.store import read_store, write


class Journal:
    """Opens the journal at `path`, or starts one. Several processes may append at once."""

    def __init__(self, path: Location) -> None:
        self.path = Path(path).resolve()
        if kind_of(path) is None:
            with new_folder(path, "journal", Settings()):
                pass
        open_folder(path, "journal", Settings)

    def append(self, episode: Episode, schema: Schema) -> None:
        write(Episodes((episode,), schema), self.path / f"episode-{time.time_ns()}-{uuid.uuid4().hex[:8]}")

    def entries(self) -> list[Episodes]:
        """Each episode under its own schema, the oldest first."""
        return [read_store(folder) for folder in sorted(self.path.glob("episode-*"))]


def read_journal(path: Path) -> Episodes:
    entries = Journal(path).entries()
    schema = entries[0].schema if entries else Schema(observation_names=(), action_names=())
    for entry in entries:
        entry.schema.require_sizes_of(schema, entry.source, entries[0].source)
    return Episodes(tuple(entry[0] for entry in entries), schema, str(path), "Surefoot journal")
