"""LeRobot datasets v2.0, v2.1 and v3.0, read from their Parquet files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.limits import Allowance
from surefoot.base.types import Array
from surefoot.episodes.readers.columns import Choice, Columns, listed, no_column
from surefoot.episodes.readers.files import Downloads
from surefoot.episodes.readers.lerobot_features import Features
from surefoot.episodes.readers.lerobot_meta import INFO, Info, data_files, file_of, read_entries, read_info
from surefoot.episodes.readers.lerobot_tables import Tables, is_numeric, schema_of
from surefoot.episodes.readers.outcomes import from_column
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.rows import Rows

_BOOKKEEPING = ("episode_index", "frame_index", "index", "task_index", "timestamp")
_SCENE = "observation.environment_state"


def is_lerobot(path: Path) -> bool:
    return (path / INFO).is_file()


def read_lerobot(root: Path, columns: Columns, downloads: Downloads) -> Recording:
    info, allowance = read_info(root), Allowance(root)
    entries = read_entries(root, allowance)
    lengths = {entry.episode_index: entry.length for entry in entries}
    homes = {entry.episode_index: file_of(root, info, entry) for entry in entries}
    files = data_files(root, info)
    if not files:
        raise SurefootError(f"{root} has no file named like {info.data_path}. Download its data again.")
    named = sorted(set(homes.values()).intersection(files))
    schema = schema_of((named or files)[0])
    present = schema.names
    filmed = [name for name, feature in info.features.items() if feature.is_camera]
    choice = _choose(columns, present, bool(filmed), root)
    if (episode := choice.episode) is None:
        raise no_column("episode", present, root)

    tables = Tables(root, choice, episode, allowance)
    for file in named:
        tables.add(file)
    if not entries or np.isin(tables.episodes(), list(lengths)).sum() < sum(lengths.values()):
        for file in files:  # the list points at the wrong files, or at none
            if file not in tables.rows and set(choice.names) <= set(schema_of(file).names):
                tables.add(file)
    numbers, values = tables.episodes(), tables.take()
    choice, taken = replace(choice, interventions=tables.flagged), tables.interventions()
    unlisted = _check_lengths(numbers, lengths, homes, root, allowance)
    places = np.flatnonzero(~np.isin(numbers, unlisted))
    if unlisted:
        numbers, values = numbers[places], {name: column[places] for name, column in values.items()}

    rows = _rows(values, choice, numbers, info, root)
    vectors = [name for name in present if name not in (*filmed, *_BOOKKEEPING)]
    notes = [*choice.notes(vectors), *_disagreements(info, rows)]
    if not entries:
        notes.append("meta/ has no list of episodes, so their lengths could not be checked.")
    if unlisted:
        notes.append(f"Episodes left out, because meta/ does not list them: {listed(unlisted)}.")
    if strays := [file.relative_to(root).as_posix() for file in files if file not in tables.rows]:
        notes.append(f"Files left out, because no listed episode needs them: {listed(strays)}.")
    features = Features(
        root,
        info,
        {str(entry.episode_index): entry for entry in entries},
        tables.rows,
        {name: places[group] for name, group in zip(rows.names, rows.groups, strict=True)},
        present,
        downloads,
    )
    cameras, unusable = features.cameras()
    numeric = [name for name in vectors if is_numeric(schema.field(name).type)]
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
        interventions=None if taken is None else taken[places],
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


def _check_lengths(
    episode: Array, lengths: Mapping[int, int], homes: Mapping[int, Path], root: Path, allowance: Allowance
) -> list[int]:
    """Require the rows that the list of episodes promises, and return the episodes that it omits."""
    numbers, counts = np.unique(episode, return_counts=True)
    allowance.spend(episodes=len(numbers))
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


def _rows(values: Mapping[str, Array], choice: Choice, episodes: Array, info: Info, root: Path) -> Rows:
    numbers = np.unique(episodes)
    frames = values[choice.frame][:, 0].astype(np.float64) if choice.frame else None
    labels = {name: feature.labels for name, feature in info.features.items()}
    owners = np.searchsorted(numbers, episodes)
    return Rows.of(root, [str(number) for number in numbers], owners, values, choice, frames, labels)


def _disagreements(info: Info, rows: Rows) -> Iterator[str]:
    for unit, claimed, actual in (
        ("episodes", info.total_episodes, len(rows.names)),
        ("frames", info.total_frames, len(rows.owners)),
    ):
        if claimed not in (None, actual):
            yield f"info.json claims {claimed:,} {unit}, but {actual:,} were found."
