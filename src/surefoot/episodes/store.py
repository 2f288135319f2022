"""The native store: four Parquet tables in a saved folder. `docs/formats.md` lists the columns."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from surefoot.base.folders import new_folder, open_folder
from surefoot.base.types import Array, Location
from surefoot.episodes.model import Decisions, Episode, Episodes, Outcome, Schema
from surefoot.episodes.origins import Case, Origin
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
}
_FRAMES = {"observations": np.float32, "actions": np.float32, "rewards": np.float32, "plans": np.float32}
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
_ORIGIN = TypeAdapter[Case | Origin](Case | Origin)


def write(episodes: Episodes, path: Location, overwrite: bool = False) -> None:
    """Save episodes as a folder that `read` opens."""
    index = {name: pa.array([getattr(e, name) for e in episodes], kind) for name, kind in _LABELS.items()}
    index["origin"] = pa.array([e.origin and e.origin.model_dump_json() for e in episodes], pa.string())
    with new_folder(path, "episodes", episodes.schema, overwrite) as folder:
        for table, fields, owners, counts in (
            ("frames", _FRAMES, episodes.items, episodes.lengths),
            ("decisions", _DECISIONS, [e.decisions for e in episodes], [_decided(e) for e in episodes]),
            ("views", _VIEWS, [e.views for e in episodes], [len(e.views or ()) for e in episodes]),
        ):
            index[table] = pa.array(counts, pa.int64())
            columns = {"episode": pa.array(np.repeat(np.arange(len(episodes)), counts))}
            for name, dtype in fields.items():
                arrays = [getattr(owner, name, None) for owner in owners]
                shapes = [None if array is None else array.shape[1:] for array in arrays]
                index[f"{name}_shape"] = pa.array(shapes, pa.list_(pa.int64()))
                columns[name] = _pack(arrays, counts, dtype)
            file, codec = folder / f"{table}.parquet", "zstd" if table == "views" else "snappy"
            pq.write_table(pa.table(columns), file, use_dictionary=["episode"], compression=codec)
        pq.write_table(pa.table(index), folder / "episodes.parquet")


def read_store(path: Path) -> Episodes:
    schema = open_folder(path, "episodes", Schema)
    index = pq.read_table(path / "episodes.parquet").to_pydict()
    fields = {}
    for table, names in (("frames", _FRAMES), ("decisions", _DECISIONS), ("views", _VIEWS)):
        file = pq.ParquetFile(path / f"{table}.parquet")
        for name in names:
            fields[name] = _unpack(file.read([name])[name], index[table], index[f"{name}_shape"])

    def episode(i: int) -> Episode:
        values: dict[str, Any] = {name: index[name][i] for name in _LABELS}
        values |= {name: fields[name][i] for name in _FRAMES}
        values["outcome"] = Outcome(values["outcome"])
        if index["decisions"][i]:
            values["decisions"] = Decisions(**{name: fields[name][i] for name in _DECISIONS})  # type: ignore[arg-type]
        if index["views"][i]:
            values["views"] = Views(**{name: fields[name][i] for name in _VIEWS})  # type: ignore[arg-type]
        if origin := index["origin"][i]:
            values["origin"] = _ORIGIN.validate_json(origin)
        return Episode(**values)

    return Episodes(tuple(map(episode, range(len(index["name"])))), schema, str(path), "Surefoot")


def _decided(episode: Episode) -> int:
    return 0 if episode.decisions is None else len(episode.decisions.steps)


def _pack(arrays: Sequence[Array | None], counts: Sequence[int] | Array, dtype: type) -> pa.Array:
    """One list of values per row. The rows of an episode that lacks the field are empty."""
    widths = [0 if array is None else math.prod(array.shape[1:]) for array in arrays]
    offsets = np.concatenate([[0], np.cumsum(np.repeat(widths, counts))]).astype(np.int64)
    values = [np.empty(0, dtype), *(array.ravel() for array in arrays if array is not None)]
    kind = pa.large_string() if dtype is object else None
    return pa.LargeListArray.from_arrays(offsets, pa.array(np.concatenate(values, dtype=dtype), kind))


def _unpack(column: pa.ChunkedArray, counts: list[int], shapes: list[list[int] | None]) -> list[Array | None]:
    values = column.combine_chunks().flatten().to_numpy(zero_copy_only=False)
    arrays: list[Array | None] = []
    start = 0
    for count, shape in zip(counts, shapes, strict=True):
        size = 0 if shape is None else count * math.prod(shape)
        arrays.append(None if shape is None else values[start : start + size].reshape(count, *shape))
        start += size
    return arrays
