"""LeRobot datasets v2.0, v2.1 and v3.0, read from their Parquet files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.columns import Choice, Columns, dimension_names, listed, no_column
from surefoot.episodes.readers.damage import decoding
from surefoot.episodes.readers.lerobot_meta import INFO, Info, data_files, file_of, read_entries, read_info
from surefoot.episodes.readers.rows import Rows

_BOOKKEEPING = ("episode_index", "frame_index", "index", "task_index", "timestamp")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def is_lerobot(path: Path) -> bool:
    return (path / INFO).is_file()


def read_lerobot(root: Path, columns: Columns) -> Episodes:
    info = read_info(root)
    entries = read_entries(root)
    lengths = {entry.episode_index: entry.length for entry in entries}
    homes = {entry.episode_index: file_of(root, info, entry) for entry in entries}
    files = data_files(root, info)
    if not files:
        raise SurefootError(f"{root} has no file named like {info.data_path}. Download its data again.")
    named = sorted(set(homes.values()).intersection(files))
    present = _column_names((named or files)[0])
    choice = _choose(columns, present, root)
    if (episode := choice.episode) is None:
        raise no_column("episode", present, root)

    tables = {file: _read_file(file, choice, episode) for file in named}
    found = sum(np.isin(table[episode], list(lengths)).sum() for table in tables.values())
    if not entries or found < sum(lengths.values()):  # the list points at the wrong files, or at none
        fitting = (f for f in files if f not in tables and set(choice.names) <= set(_column_names(f)))
        tables |= {file: _read_file(file, choice, episode) for file in fitting}
    values = {name: _joined(tables, name, root) for name in choice.names}
    unlisted = _check_lengths(values[episode][:, 0], lengths, homes, root)
    if unlisted:
        kept = ~np.isin(values[episode][:, 0], unlisted)
        values = {name: column[kept] for name, column in values.items()}

    rows = _rows(values, choice, episode, info, root)
    outcomes, verdict = rows.flagged_outcomes(choice.success, _label(values, choice.success))
    cameras = [name for name, feature in info.features.items() if feature.is_camera]
    vectors = [name for name in present if name not in (*cameras, *_BOOKKEEPING)]
    notes = [*choice.notes(vectors), verdict, *_disagreements(info, rows)]
    if cameras:
        notes.append(f"Cameras left out: {listed(cameras)}. A choice made by sight will look like a fork.")
    if not entries:
        notes.append("meta/ has no list of episodes, so their lengths could not be checked.")
    if unlisted:
        notes.append(f"Episodes left out, because meta/ does not list them: {listed(unlisted)}.")
    if strays := [file.relative_to(root).as_posix() for file in files if file not in tables]:
        notes.append(f"Files left out, because no listed episode needs them: {listed(strays)}.")
    return rows.episodes(f"LeRobot {info.codebase_version}", outcomes, columns.fps or info.fps, notes)


def _choose(columns: Columns, present: Sequence[str], root: Path) -> Choice:
    state = "observation.state" if "observation.state" in present else "state"
    action = "action" if "action" in present else "actions"
    return Choice(
        observation=columns.several("observation", present, [state, "observation.environment_state"], root),
        action=columns.several("action", present, [action], root),
        episode=columns.one("episode", present, "episode_index", root),
        frame="frame_index" if "frame_index" in present else None,
        timestamp=columns.one("timestamp", present, "timestamp", root),
        success=columns.one("success", present, "next.success", root),
    )


def _column_names(file: Path) -> list[str]:
    with decoding(file):
        return list(pq.read_schema(file).names)


def _read_file(file: Path, choice: Choice, episode: str) -> dict[str, Array]:
    """The chosen columns, each (rows, width)."""
    with decoding(file), pq.ParquetFile(file, page_checksum_verification=True) as parquet:
        table = parquet.read(choice.names, use_threads=False)
    if missing := [name for name in choice.names if name not in table.column_names]:
        raise SurefootError(
            f"{file} lacks {listed(missing)}, which other files have. Restore it from a copy."
        )
    values = {name: _matrix(table, name, episode, file) for name in choice.names}
    if wide := [name for name in choice.labels if values[name].shape[1] > 1]:
        raise SurefootError(f"{file}: {wide[0]} is not one number a step. Name another column in its place.")
    if (values[episode] % 1 != 0).any():
        raise SurefootError(f"{file}: {episode} is not a whole number in every row. Repair the file.")
    return values


def _matrix(table: pa.Table, name: str, episode: str, file: Path) -> Array:
    """A column of numbers, or of lists of them to any depth, as (rows, width). A null becomes NaN."""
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
    if not any(
        kind(column.type) for kind in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    ):
        raise SurefootError(f"{file}: {name} holds images or text, not numbers. Name another column.")
    if column.null_count:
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
    return Rows(
        source=root,
        names=[str(number) for number in numbers],
        owners=owners,
        observations=np.hstack([values[name] for name in choice.observation]),
        actions=np.hstack([values[name] for name in choice.action]),
        observation_names=dimension_names({name: values[name] for name in choice.observation}, labels),
        action_names=dimension_names({name: values[name] for name in choice.action}, labels),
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
