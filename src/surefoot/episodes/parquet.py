"""Parquet files, read within an allowance and a few rows at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from surefoot.base.errors import decoding
from surefoot.base.limits import Allowance

_BATCH_VALUES = 2**20
_TEXT_DISCOUNT = 20  # a game's text changes little from step to step, and compresses far better than numbers


@contextmanager
def open_parquet(
    file: Path, allowance: Allowance, columns: Collection[str] | None = None
) -> Iterator[pq.ParquetFile]:
    """Spends what the file says that these columns, or all of them, will take."""
    with decoding(file), pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False) as opened:
        sizes = (
            (4 * c.num_values, c.total_uncompressed_size // _TEXT_DISCOUNT) for c in _chunks(opened, columns)
        )
        allowance.spend(sum(max(*both, 0) for both in sizes))
        yield opened


def stored_values(file: pq.ParquetFile, columns: Collection[str]) -> int:
    """As the file declares them. An empty list counts as one."""
    return sum(chunk.num_values for chunk in _chunks(file, columns))


def row_batches(file: pq.ParquetFile, columns: Collection[str]) -> Iterator[pa.RecordBatch]:
    rows = _BATCH_VALUES * file.metadata.num_rows // max(stored_values(file, columns), 1)
    yield from file.iter_batches(max(rows, 1), columns=columns, use_threads=False)


def _chunks(file: pq.ParquetFile, columns: Collection[str] | None) -> Iterator[pq.ColumnChunkMetaData]:
    """The parts of these columns, one for each row group and each leaf of a nested type."""
    paths = [".".join(path) for path in file.reader.column_paths]
    inside = tuple(f"{name}." for name in columns or ())
    leaves = [i for i, path in enumerate(paths) if columns is None or f"{path}.".startswith(inside)]
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        yield from map(group.column, leaves)
