"""The native store: four Parquet tables in a saved folder. `docs/formats.md` lists the columns."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from surefoot.base.errors import SurefootError
from surefoot.base.folders import new_folder, open_folder
from surefoot.base.limits import Allowance
from surefoot.base.types import Array, Location
from surefoot.episodes.model import Decisions, Episode, Episodes, Outcome, Schema, runs
from surefoot.episodes.origins import Case, Origin
from surefoot.episodes.parquet import open_parquet, row_batches, stored_values
from surefoot.episodes.views import Views

_LABELS = {
    "name": pa.string(),
    "outcome": pa.string(),
    "deadline": pa.int64(),
    "seed": pa.int64(),
    "policy": pa.string(),
    "route": pa.string(),
    "rollout_seed": pa.int64(),
    "code": pa.string(),
    "fault": pa.string(),
    "rescue": pa.string(),
}
_FRAMES = {
    "observations": np.float32,
    "actions": np.float32,
    "rewards": np.float32,
    "plans": np.float32,
    "interventions": bool,
}
_DECISIONS = {
    "steps": np.int64,
    "candidates": np.float32,
    "probabilities": np.float64,
    "played": np.int64,
    "routes": np.int64,
    "forecasts": np.float32,
}
_VIEWS = {
    "tasks": object,
    "states": object,
    "steps_left": np.float32,
    "moves": object,
    "descriptions": object,
    "offered": bool,
    "facts": np.float32,
    "teaching": np.float64,
}
_TABLES: dict[str, Mapping[str, type]] = {"frames": _FRAMES, "decisions": _DECISIONS, "views": _VIEWS}
_GROUP_NUMBERS = 2**22  # in one row group, and so held twice while it is written
_ORIGIN = TypeAdapter[Case | Origin](Case | Origin)


def write(episodes: Episodes, path: Location, overwrite: bool = False) -> None:
    """Save episodes as a folder that `read` opens."""
    if not isinstance(episodes, Episodes):
        raise SurefootError("`write` takes Episodes, and then a path. Make them with Episodes(list, schema).")
    index = {name: pa.array([getattr(e, name) for e in episodes], kind) for name, kind in _LABELS.items()}
    index["origin"] = pa.array([e.origin and e.origin.model_dump_json() for e in episodes], pa.string())
    with new_folder(path, "episodes", episodes.schema, overwrite) as folder:
        for table, owners, counts in (
            ("frames", episodes.items, episodes.lengths),
            ("decisions", [e.decisions for e in episodes], np.array([_decided(e) for e in episodes])),
            ("views", [e.views for e in episodes], np.array([len(e.views or ()) for e in episodes])),
        ):
            fields = {name: [getattr(owner, name, None) for owner in owners] for name in _TABLES[table]}
            index[table] = pa.array(counts, pa.int64())
            for name, arrays in fields.items():
                shapes = [None if array is None else array.shape[1:] for array in arrays]
                index[f"{name}_shape"] = pa.array(shapes, pa.list_(pa.int64()))
            _write_table(folder, table, fields, counts)
        pq.write_table(pa.table(index), folder / "episodes.parquet")


def read_store(path: Path) -> Episodes:
    schema, allowance = open_folder(path, "episodes", Schema), Allowance(path)
    with open_parquet(path / "episodes.parquet", allowance) as file:
        allowance.spend(episodes=file.metadata.num_rows)
        index = file.read().to_pydict()
    index.setdefault("interventions_shape", [None] * len(index["name"]))  # version 1 has none
    fields = {}
    for table, dtypes in _TABLES.items():
        with open_parquet(path / f"{table}.parquet", allowance) as file:
            for name, dtype in dtypes.items():
                fields[name] = _unpack(file, name, dtype, index[table], index[f"{name}_shape"])

    def episode(i: int) -> Episode:
        values: dict[str, Any] = {name: index[name][i] for name in _LABELS if name in index}
        values |= {name: fields[name][i] for name in _FRAMES}
        values["outcome"] = Outcome(values["outcome"])
        if index["decisions"][i]:
            values["decisions"] = Decisions(**{name: fields[name][i] for name in _DECISIONS})  # type: ignore[arg-type]
        if index["views"][i]:
            values["views"] = Views(**{name: fields[name][i] for name in _VIEWS})  # type: ignore[arg-type]
        if origin := index["origin"][i]:
            values["origin"] = _ORIGIN.validate_json(origin)
        return _consistent(Episode(**values))

    return Episodes(tuple(map(episode, range(len(index["name"])))), schema, str(path), "Surefoot")


def _consistent(episode: Episode) -> Episode:
    """Hashes show that nothing changed by accident, and not that Surefoot wrote it."""
    if decided := episode.decisions:
        count, choices = decided.probabilities.shape
        shape = decided.candidates.shape
        fits = shape[:2] + shape[3:] == (count, choices, episode.actions.shape[1])
        if not (fits and _within(decided.steps, len(episode)) and _within(decided.played, choices)):
            raise ValueError(f"the decisions of episode {episode.name} do not fit its frames")
    return episode


def _within(indices: Array, size: int) -> bool:
    return indices.ndim == 1 and bool(((indices >= 0) & (indices < size)).all())


def _decided(episode: Episode) -> int:
    return 0 if episode.decisions is None else len(episode.decisions.steps)


def _write_table(folder: Path, table: str, fields: Mapping[str, list[Any]], counts: Array) -> None:
    def rows(start: int, stop: int) -> pa.Table:
        own, dtypes = counts[start:stop], _TABLES[table]
        packed = {name: _pack(arrays[start:stop], own, dtypes[name]) for name, arrays in fields.items()}
        return pa.table({"episode": np.repeat(np.arange(start, stop), own), **packed})

    sizes = [sum(map(np.size, arrays)) for arrays in zip(*fields.values(), strict=True)]
    file, codec = folder / f"{table}.parquet", "zstd" if table == "views" else "snappy"
    with pq.ParquetWriter(file, rows(0, 0).schema, use_dictionary=["episode"], compression=codec) as writer:
        for start, stop in runs(sizes, _GROUP_NUMBERS):
            writer.write_table(rows(start, stop))


def _pack(arrays: Sequence[Array | None], counts: Array, dtype: type) -> pa.Array:
    """One list of values per row. The rows of an episode that lacks the field are empty."""
    widths = [0 if array is None else math.prod(array.shape[1:]) for array in arrays]
    offsets = np.concatenate([[0], np.cumsum(np.repeat(widths, counts))]).astype(np.int64)
    values = [np.empty(0, dtype), *(array.ravel() for array in arrays if array is not None)]
    kind = pa.large_string() if dtype is object else None
    return pa.LargeListArray.from_arrays(offsets, pa.array(np.concatenate(values, dtype=dtype), kind))


def _unpack(
    file: pq.ParquetFile, name: str, dtype: type, counts: list[int], shapes: list[list[int] | None]
) -> list[Array | None]:
    """Each episode's array, as a view of one that is filled a few rows at a time."""
    layout = list(zip(counts, shapes, strict=True))
    ends = [0, *accumulate(0 if shape is None else count * math.prod(shape) for count, shape in layout)]
    values: Array = np.empty(min(ends[-1], stored_values(file, [name])), dtype)
    filled = 0
    for batch in row_batches(file, [name]) if ends[-1] else ():
        part = batch[name].flatten().to_numpy(zero_copy_only=False)
        values[filled : filled + len(part)] = part
        filled += len(part)
    if filled != ends[-1]:
        raise ValueError(f"it has {filled:,} values of {name}, and episodes.parquet counts {ends[-1]:,}")
    return [
        None if shape is None else values[start:stop].reshape(count, *shape)
        for (count, shape), (start, stop) in zip(layout, pairwise(ends), strict=True)
    ]
