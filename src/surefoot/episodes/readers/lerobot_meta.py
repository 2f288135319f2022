"""What a LeRobot dataset's `meta/` folder says: its features, its episodes and where their rows are."""

import io
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import LIST_BYTES, Allowance, read_text
from surefoot.base.types import Settings
from surefoot.episodes.parquet import open_parquet

INFO = "meta/info.json"
_FIELD = re.compile(r"\{(video_key|episode_chunk|episode_index|chunk_index|file_index)(?::(\d{0,2}d))?\}")


class Feature(Settings, extra="ignore"):
    dtype: str = ""
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None  # its older name

    @property
    def is_camera(self) -> bool:
        return self.dtype in ("image", "video")

    @property
    def is_depth(self) -> bool:
        stated = (self.video_info or {}) | (self.info or {})
        return bool(stated.get("is_depth_map") or stated.get("video.is_depth_map"))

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
    videos: dict[str, float | None] = Field(default_factory=dict)  # such as top/from_timestamp


class Info(Settings, extra="ignore"):
    codebase_version: str
    data_path: str | None = None
    video_path: str | None = None
    features: dict[str, Feature] = Field(default_factory=dict)
    fps: PositiveFloat | None = None
    chunks_size: PositiveInt = 1000
    total_episodes: int | None = None
    total_frames: int | None = None
    storage_format: str | None = None


def read_info(root: Path) -> Info:
    with decoding(root / INFO):
        info = Info.model_validate_json(read_text(root / INFO))
    if not re.match(r"v?[23]\.", info.codebase_version) or info.storage_format == "lance":
        raise SurefootError(
            f"{root} is LeRobot {info.codebase_version}, stored as {info.storage_format or 'parquet'}. "
            "Surefoot reads v2.0, v2.1 and v3.0 in parquet: convert it with LeRobot's scripts."
        )
    _check_template(root, "data_path", info.data_path)
    if info.video_path:
        _check_template(root, "video_path", info.video_path)
    return info


def read_entries(root: Path, allowance: Allowance) -> list[Entry]:
    """The dataset's list of episodes. It is empty where there is none."""
    entries: list[Entry] = []
    for file in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
        with open_parquet(file, allowance) as table:
            allowance.spend(episodes=table.metadata.num_rows)
            filmed = [name for name in table.schema_arrow.names if name.startswith("videos/")]
            wanted = [field.alias or name for name, field in Entry.model_fields.items() if name != "videos"]
            for row in table.read([*wanted, *filmed]).to_pylist():
                videos = {name.removeprefix("videos/"): row[name] for name in filmed}
                entries.append(Entry.model_validate(row | {"videos": videos}))
    if not entries and (file := root / "meta/episodes.jsonl").exists():
        for number, line in enumerate(io.StringIO(read_text(file, LIST_BYTES)), 1):
            if line.strip():
                with decoding(f"{file}, line {number},"):
                    entries.append(Entry.model_validate_json(line))
    return entries


def file_of(root: Path, info: Info, entry: Entry) -> Path:
    """The file said to hold an episode. Early converters got this wrong."""
    return root / _filled(info.data_path or "", info, dict(entry))


def video_of(root: Path, info: Info, entry: Entry, camera: str) -> tuple[Path, float]:
    """The video that holds an episode, and the time in it at which the episode starts."""
    if not (template := info.video_path):
        raise LookupError("info.json has no video_path")
    chunk, file, start = (
        entry.videos.get(f"{camera}/{k}") for k in ("chunk_index", "file_index", "from_timestamp")
    )
    if "{episode_index" not in template and None in (chunk, file, start):
        raise LookupError(f"meta/ does not say where episode {entry.episode_index} is in its videos")
    numbers = {"video_key": camera, "chunk_index": int(chunk or 0), "file_index": int(file or 0)}
    name = _filled(template, info, dict(entry) | numbers)
    _check_template(root, f"the video of {camera}", name)
    return root / name, start or 0


def data_files(root: Path, info: Info) -> list[Path]:
    """Every file whose name fits the dataset's template."""
    return sorted(root.glob(re.sub(r"\*+", "*", _FIELD.sub("*", info.data_path or ""))))


def _filled(template: str, info: Info, fields: Mapping[str, Any]) -> str:
    fields = {**fields, "episode_chunk": fields["episode_index"] // info.chunks_size}
    return _FIELD.sub(lambda found: format(fields.get(found[1]) or 0, found[2] or ""), template)


def _check_template(root: Path, field: str, template: str | None) -> None:
    path = PureWindowsPath(_FIELD.sub("0", template or ""))  # knows both kinds of separator
    if path.anchor or ".." in path.parts or not path.parts or set("{}*?[") & set(str(path)):
        raise SurefootError(
            f"{root / INFO}: {field} is {template!r:.100}. It must be a path inside the dataset's "
            "folder, whose only fields are LeRobot's camera name and chunk, file and episode numbers."
        )


def _leaves(names: object) -> list[str]:
    if isinstance(names, Mapping):
        numbered = all(isinstance(place, int) for place in names.values())
        names = sorted(names, key=names.__getitem__) if numbered else list(names.values())
    if isinstance(names, list):
        return [leaf for name in names for leaf in _leaves(name)]
    return [] if names is None else [str(names)]
