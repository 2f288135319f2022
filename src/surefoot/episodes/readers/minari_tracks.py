"""The arrays of a Minari dataset's episodes, in each of its three stores.

observations   o0  o1  o2  o3       N + 1 rows, of which the last is dropped
actions        a0  a1  a2  (0)      Arrow and Parquet add a row of padding, also to rewards and flags
infos          i0  i1  i2  i3       the first, from the reset, is dropped
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import Allowance
from surefoot.base.types import Array
from surefoot.episodes.readers.hdf5 import arrays_in, check_hdf5, open_hdf5
from surefoot.episodes.readers.tracks import Track

_HDF5 = "main_data.hdf5"


@dataclass(frozen=True)
class Store:
    folder: Path
    format: str
    shapes: Mapping[str, tuple[int, ...]]  # of one step, by key, where a space gives it
    encoded: Collection[str]  # the keys that hold JPEG files

    def names(self, follow_links: bool) -> list[str]:
        if self.format != "hdf5":
            return sorted((entry.name for entry in self.folder.iterdir() if entry.name.isdecimal()), key=int)
        check_hdf5(self.folder / _HDF5, follow_links)
        with open_hdf5(self.folder / _HDF5) as opened:
            return sorted((name.removeprefix("episode_") for name in opened), key=int)

    def keys(self, names: Sequence[str]) -> list[str]:
        """Those that any of these episodes has. Nothing is read but their names."""
        found: list[str] = []
        if self.format != "hdf5":
            for name in names:
                with decoding(self.folder / name):
                    found += dict(_fields(self._files(self.folder / name).schema))
        else:
            with open_hdf5(self.folder / _HDF5) as opened:
                for name in names:
                    opened[f"episode_{name}"].visit(lambda place: found.append(_key(place)))
        return list(dict.fromkeys(found))

    def visit(self, names: Sequence[str], keys: Collection[str] | None) -> Iterator[dict[str, Track]]:
        """The tracks of these episodes. With no `keys`, all of them."""
        if self.format != "hdf5":
            yield from (self._from_arrow(self.folder / name, keys) for name in names)
            return
        with open_hdf5(self.folder / _HDF5) as opened:
            for name in names:
                group = opened[f"episode_{name}"]
                places = {_key(place): place for place in arrays_in(group)}
                steps = len(group["rewards"])
                yield {k: self._track(k, group[places[k]], steps) for k in keys or places if k in places}

    def _files(self, folder: Path) -> ds.Dataset:
        return ds.dataset(folder, format=self.format, ignore_prefixes=["_", ".", "metadata.json"])

    def _from_arrow(self, folder: Path, keys: Collection[str] | None) -> dict[str, Track]:
        with decoding(folder):
            files = self._files(folder)
            if not files.files:
                raise SurefootError(f"{folder} has no {self.format} file. Restore it from a copy.")
            fields = dict(_fields(files.schema))
            wanted = {key: ds.field(*fields[key][0]) for key in keys or fields if key in fields}
            if not wanted:
                return {}
            Allowance(folder).check(files.count_rows() * sum(fields[key][1] for key in wanted))
            table = files.to_table(columns=wanted, use_threads=False)
            return {key: self._track(key, self._array(key, table[key]), len(table) - 1) for key in wanted}

    def _array(self, key: str, column: pa.ChunkedArray) -> Array:
        values = column.combine_chunks()
        if not pa.types.is_fixed_size_list(values.type):
            return values.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]
        flat: Array = values.flatten().to_numpy(zero_copy_only=False)
        return flat.reshape(len(values), *self.shapes.get(key, (-1,)))

    def _track(self, key: str, values: Any, steps: int) -> Track:
        rows = Track.whole(values, steps)
        if len(rows.rows) != steps + 1:
            return rows
        encoded = key in self.encoded and len(values.shape) < 3  # older datasets hold plain pixels
        return Track(values, range(1, steps + 1) if key.startswith("infos") else range(steps), encoded)


def _key(place: str) -> str:
    return re.sub(r"/(_index_)?", ".", place)


def _fields(parent: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[tuple[str, ...], int]]]:
    """The key of each leaf of a schema's structs, with its path and the least bytes that a row takes."""
    for field in parent:
        path, kind = (*above, field.name), field.type
        if pa.types.is_struct(kind):
            yield from _fields(kind, path)
        elif pa.types.is_fixed_size_list(kind) and pa.types.is_primitive(kind.value_type):
            yield ".".join(path), (path, kind.list_size * max(kind.value_type.bit_width // 8, 1))
        elif not pa.types.is_nested(kind):  # no step is a list of varying length
            yield ".".join(path), (path, 8)
