"""What a LeRobot dataset's `meta/` folder says: its features, its episodes and where their rows are."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import pyarrow.parquet as pq
from pydantic import Field, PositiveFloat, PositiveInt

from surefoot.base.errors import SurefootError
from surefoot.base.types import Settings
from surefoot.episodes.readers.damage import decoding

INFO = "meta/info.json"
_FIELD = re.compile(r"\{(episode_chunk|episode_index|chunk_index|file_index)(?::(\d{0,2}d))?\}")


class Feature(Settings, extra="ignore"):
    dtype: str = ""
    names: Any = None

    @property
    def is_camera(self) -> bool:
        return self.dtype in ("image", "video")

    @property
    def labels(self) -> list[str]:
        """A name for each dimension. Datasets give a list, a nested list, a dict of either, or null."""
        return _leaves(self.names)


class Entry(Settings, extra="ignore"):
    """One episode of the dataset's list."""

    episode_index: int
    length: int
    chunk_index: int | None = Field(None, alias="data/chunk_index")
    file_index: int | None = Field(None, alias="data/file_index")


class Info(Settings, extra="ignore"):
    codebase_version: str
    data_path: str | None = None
    features: dict[str, Feature] = Field(default_factory=dict)
    fps: PositiveFloat | None = None
    chunks_size: PositiveInt = 1000
    total_episodes: int | None = None
    total_frames: int | None = None
    storage_format: str | None = None


def read_info(root: Path) -> Info:
    with decoding(root / INFO):
        info = Info.model_validate_json((root / INFO).read_text(encoding="utf-8-sig"))
    if not re.match(r"v?[23]\.", info.codebase_version) or info.storage_format == "lance":
        raise SurefootError(
            f"{root} is LeRobot {info.codebase_version}, stored as {info.storage_format or 'parquet'}. "
            "Surefoot reads v2.0, v2.1 and v3.0 in parquet: convert it with LeRobot's scripts."
        )
    template = PureWindowsPath(_FIELD.sub("0", info.data_path or ""))  # knows both kinds of separator
    if template.anchor or ".." in template.parts or not template.parts or set("{}*?[") & set(str(template)):
        raise SurefootError(
            f"{root / INFO}: data_path is {info.data_path!r:.100}. It must be a path inside the dataset's "
            "folder, whose only fields are LeRobot's chunk, file and episode numbers."
        )
    return info


def read_entries(root: Path) -> list[Entry]:
    """The dataset's list of episodes. It is empty where there is none."""
    entries: list[Entry] = []
    for file in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
        with decoding(file), pq.ParquetFile(file) as table:
            wanted = [field.alias or name for name, field in Entry.model_fields.items()]
            entries += map(Entry.model_validate, table.read(wanted).to_pylist())
    if not entries and (file := root / "meta/episodes.jsonl").exists():
        with decoding(file):
            lines = file.read_text(encoding="utf-8-sig").split("\n")
            entries += map(Entry.model_validate_json, filter(str.strip, lines))
    return entries


def file_of(root: Path, info: Info, entry: Entry) -> Path:
    """The file said to hold an episode. Early converters got this wrong."""
    numbers = dict(entry) | {"episode_chunk": entry.episode_index // info.chunks_size}
    return root / _FIELD.sub(lambda m: format(numbers[m[1]] or 0, m[2] or ""), info.data_path or "")


def data_files(root: Path, info: Info) -> list[Path]:
    """Every file whose name fits the dataset's template."""
    return sorted(root.glob(re.sub(r"\*+", "*", _FIELD.sub("*", info.data_path or ""))))


def _leaves(names: object) -> list[str]:
    if isinstance(names, Mapping):
        numbered = all(isinstance(place, int) for place in names.values())
        names = sorted(names, key=names.__getitem__) if numbered else list(names.values())
    if isinstance(names, list):
        return [leaf for name in names for leaf in _leaves(name)]
    return [] if names is None else [str(names)]
