"""LeRobot datasets v2.0, v2.1 and v3.0, read from their Parquet files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.readers.columns import Choice, Columns, listed, no_column
from surefoot.episodes.readers.damage import decoding
from surefoot.episodes.readers.files import Downloads
from surefoot.episodes.readers.lerobot_features import Features
from surefoot.episodes.readers.lerobot_meta import INFO, Info, data_files, file_of, read_entries, read_info
from surefoot.episodes.readers.outcomes import from_column
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.rows import Rows

_BOOKKEEPING = ("episode_index", "frame_index", "index", "task_index", "timestamp")
_SCENE = "observation.environment_state"
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def is_lerobot(path: Path) -> bool:
    return (path / INFO).is_file()


def read_lerobot(root: Path, columns: Columns, downloads: Downloads | None = None) -> Recording:
    info = read_info(root)
    entries = read_entries(root)
    lengths = {entry.episode_index: entry.length for entry in entries}
    homes = {entry.episode_index: file_of(root, info, entry) for entry in entries}
    files = data_files(root, info)
    if not files:
        raise SurefootError(f"{root} has no file named like {info.data_path}. Download its data again.")
    named = sorted(set(homes.values()).intersection(files))
    schema = _schema((named or files)[0])
    present = schema.names
    filmed = [name for name, feature in info.features.items() if feature.is_camera]
    choice = _choose(columns, present, bool(filmed), root)
    if (episode := choice.episode) is None:
        raise no_column("episode", present, root)

    tables = {file: _read_file(file, choice, episode) for file in named}
    found = sum(np.isin(table[episode], list(lengths)).sum() for table in tables.values())
    if not entries or found < sum(lengths.values()):  # the list points at the wrong files, or at none
        fitting = (f for f in files if f not in tables and set(choice.names) <= set(_schema(f).names))
        tables |= {file: _read_file(file, choice, episode) for file in fitting}
    values = {name: _joined(tables, name, root) for name in choice.names}
    places = np.concatenate([_places(i, len(table[episode])) for i, table in enumerate(tables.values())])
    unlisted = _check_lengths(values[episode][:, 0], lengths, homes, root)
    if unlisted:
        kept = ~np.isin(values[episode][:, 0], unlisted)
        values, places = {name: column[kept] for name, column in values.items()}, places[kept]

    rows = _rows(values, choice, episode, info, root)
    vectors = [name for name in present if name not in (*filmed, *_BOOKKEEPING)]
    notes = [*choice.notes(vectors), *_disagreements(info, rows)]
    if not entries:
        notes.append("meta/ has no list of episodes, so their lengths could not be checked.")
    if unlisted:
        notes.append(f"Episodes left out, because meta/ does not list them: {listed(unlisted)}.")
    if strays := [file.relative_to(root).as_posix() for file in files if file not in tables]:
        notes.append(f"Files left out, because no listed episode needs them: {listed(strays)}.")
    features = Features(
        root,
        info,
        {str(entry.episode_index): entry for entry in entries},
        list(tables),
        {name: places[group] for name, group in zip(rows.names, rows.groups, strict=True)},
        present,
        downloads or {},
    )
    cameras, unusable = features.cameras()
    numeric = [name for name in vectors if _is_numeric(schema.field(name).type)]
    return Recording(
        f"LeRobot {info.codebase_version}",
        rows,
        *from_column(rows, choice.success, values[choice.success][:, 0] if choice.success else None),
        notes,
        info.fps,
        numbers={name: partial(features.numbers, name) for name in numeric},
        cameras=cameras,
        unusable=unusable,
        scene=_SCENE if _SCENE in present else None,
    )


def _choose(columns: Columns, present: Sequence[str], filmed: bool, root: Path) -> Choice:
    state = "observation.state" if "observation.state" in present else "state"
    action = "action" if "action" in present else "actions"
    return Choice(
        observation=columns.several("observation", present, [state, _SCENE], root, optional=filmed),
        action=columns.several("action", present, [action], root),
        episode=columns.one("episode", present, "episode_index", root),
        frame="frame_index" if "frame_index" in present else None,
        timestamp=columns.one("timestamp", present, "timestamp", root),
        success=columns.one("success", present, "next.success", root),
    )


def _schema(file: Path) -> pa.Schema:
    with decoding(file):
        return pq.read_schema(file)


def _is_numeric(kind: pa.DataType) -> bool:
    """Numbers, or lists of them to any depth."""
    if isinstance(kind, (*_LISTS, pa.BaseExtensionType)):
        return _is_numeric(kind.value_type if isinstance(kind, _LISTS) else kind.storage_type)
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def _places(file: int, rows: int) -> Array:
    return np.column_stack([np.full(rows, file), np.arange(rows)])


def _read_file(file: Path, choice: Choice, episode: str) -> dict[str, Array]:
    """The chosen columns, each (rows, width)."""
    with decoding(file), pq.ParquetFile(file, page_checksum_verification=True) as parquet:
        table = parquet.read(choice.names, use_threads=False)
    if missing := [name for name in choice.names if name not in table.column_names]:
        raise SurefootError(
            f"{file} lacks {listed(missing)}, which other files have. Restore it from a copy."
        )
    for name in choice.names:
        kind = table[name].type
        if not (_is_numeric(kind) or (name == choice.success and "string" in str(kind))):
            raise SurefootError(f"{file}: {name} holds images or text, not numbers. Name another column.")
    values = {name: _matrix(table, name, episode, file) for name in choice.names}
    if wide := [name for name in choice.labels if values[name].shape[1] > 1]:
        raise SurefootError(f"{file}: {wide[0]} is not one number a step. Name another column in its place.")
    if (values[episode] % 1 != 0).any():
        raise SurefootError(f"{file}: {episode} is not a whole number in every row. Repair the file.")
    return values


def _matrix(table: pa.Table, name: str, episode: str, file: Path) -> Array:
    """A column, which may hold lists to any depth, as (rows, width). A null number becomes NaN."""
    column, width = table[name].combine_chunks(), 1
    while isinstance(column.type, (*_LISTS, pa.BaseExtensionType)):
        if isinstance(column.type, pa.BaseExtensionType):
            column = column.storage
            continue
        sizes = pc.list_value_length(column).fill_null(0).to_numpy()
        usual = int(np.bincount(sizes, minlength=1).argmax())
        if (odd := np.flatnonzero((sizes != usual) | (sizes == 0))).size:
            expected = f", where most have {usual}" if usual else ""
            raise SurefootError(
                f"{file}, episode {table[episode][int(odd[0]) // width]}: a row of {name} has "
                f"{sizes[odd[0]]} values{expected}. Repair the row or remove the episode."
            )
        column, width = column.flatten(), width * usual
    if column.null_count and _is_numeric(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False)).reshape(len(table), width)


def _joined(tables: Mapping[Path, Mapping[str, Array]], name: str, root: Path) -> Array:
    parts = {file: table[name] for file, table in tables.items() if len(table[name])}
    if not parts:
        raise SurefootError(f"{root} holds no episodes: its data files are empty.")
    (first, reference), *others = parts.items()
    for file, part in others:
        if part.shape[1] != reference.shape[1]:
            raise SurefootError(
                f"{name} has {part.shape[1]} values in {file}, but {reference.shape[1]} in {first}. "
                "Keep only episodes of one robot in a dataset."
            )
    return np.concatenate(list(parts.values()))


def _check_lengths(
    episode: Array, lengths: Mapping[int, int], homes: Mapping[int, Path], root: Path
) -> list[int]:
    """Require the rows that the list of episodes promises, and return the episodes that it omits."""
    numbers, counts = np.unique(episode.astype(np.int64), return_counts=True)
    found = dict(zip(numbers.tolist(), counts.tolist(), strict=True))
    for number, length in lengths.items():
        if number not in found and not homes[number].exists():
            raise SurefootError(f"{homes[number]} is missing (episode {number}). Download or restore it.")
        if found.get(number, 0) != length:
            raise SurefootError(
                f"{root}, episode {number}: meta/ lists {length} frames, but the data has "
                f"{found.get(number, 0)}. Restore the data from a copy, or correct the list."
            )
    return [number for number in found if lengths and number not in lengths]


def _rows(values: Mapping[str, Array], choice: Choice, episode: str, info: Info, root: Path) -> Rows:
    numbers, owners = np.unique(values[episode][:, 0].astype(np.int64), return_inverse=True)
    labels = {name: feature.labels for name, feature in info.features.items()}
    return Rows.of(
        root,
        [str(number) for number in numbers],
        owners,
        {name: values[name] for name in choice.observation},
        {name: values[name] for name in choice.action},
        labels=labels,
        times=_label(values, choice.timestamp),
        frames=_label(values, choice.frame),
    )


def _label(values: Mapping[str, Array], name: str | None) -> Array | None:
    return None if name is None else values[name][:, 0].astype(np.float64)


def _disagreements(info: Info, rows: Rows) -> Iterator[str]:
    for unit, claimed, actual in (
        ("episodes", info.total_episodes, len(rows.names)),
        ("frames", info.total_frames, len(rows.owners)),
    ):
        if claimed not in (None, actual):
            yield f"info.json claims {claimed:,} {unit}, but {actual:,} were found."
