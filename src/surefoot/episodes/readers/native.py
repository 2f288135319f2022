"""The native store, whose columns were settled when it was written."""

from dataclasses import replace
from pathlib import Path

from surefoot.base.errors import decoding
from surefoot.base.folders import kind_of
from surefoot.episodes.journal import is_part, read_journal
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.columns import Columns
from surefoot.episodes.store import read_store


def read_native(path: Path, columns: Columns) -> Episodes:
    roles = "observation", "action", "episode", "timestamp", "success"
    columns.refuse(path, "Surefoot wrote it, and its columns are fixed", *roles)
    with decoding(path):
        journaled = is_part(path) or kind_of(path) == "journal"
        episodes = read_journal(path, columns.fps) if journaled else read_store(path)
    return replace(episodes, schema=episodes.schema.but(fps=columns.fps))
