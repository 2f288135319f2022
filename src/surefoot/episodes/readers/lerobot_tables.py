"""The chosen columns of a LeRobot dataset's Parquet files, as arrays with a row for each frame."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import Allowance
from surefoot.base.types import Array
from surefoot.episodes.parquet import open_parquet, row_batches
from surefoot.episodes.readers.columns import Choice, listed
from surefoot.episodes.readers.interventions import flags, intervention_columns

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class Tables:
    """Gathers the rows of one file after another."""

    def __init__(self, root: Path, choice: Choice, episode: str, allowance: Allowance) -> None:
        self._root, self._choice, self._episode, self._allowance = root, choice, episode, allowance
        self._parts: dict[str, list[Array]] = defaultdict(list)
        self._taken: list[Array] = []
        self.rows: dict[Path, int] = {}
        self.flagged: list[str] = []  # the columns of interventions, in any file

    def add(self, file: Path) -> None:
        self.rows[file] = 0
        flagged = intervention_columns(schema_of(file).names, self._choice.success)
        self.flagged = list(dict.fromkeys([*self.flagged, *flagged]))
        names = list(dict.fromkeys([*self._choice.names, *flagged]))
        with open_parquet(file, self._allowance, names) as parquet:
            self._allowance.spend(steps=parquet.metadata.num_rows)
            self._check_schema(parquet.schema_arrow, file)
            for batch in row_batches(parquet, names):
                for name in self._choice.names:
                    self._parts[name].append(self._checked(batch, name, file))
                self._taken.append(np.zeros(len(batch), bool))
                for name in flagged:
                    self._taken[-1] |= flags(_matrix(batch, name, self._episode, file), f"{file}: {name}")
                self.rows[file] += len(batch)

    def interventions(self) -> Array | None:
        """(rows,) whether a person played each, if any file says."""
        return np.concatenate(self._taken) if self.flagged else None

    def episodes(self) -> Array:
        """(rows,) the number of each row's episode, so far."""
        parts = (part[:, 0] for part in self._parts[self._episode])
        return np.concatenate([np.empty(0, np.int64), *parts], dtype=np.int64, casting="unsafe")

    def take(self) -> dict[str, Array]:
        """Each column as (rows, width). Its parts are freed as soon as they are joined."""
        if not any(self.rows.values()):
            raise SurefootError(f"{self._root} holds no episodes: its data files are empty.")
        columns = {}
        for name in self._choice.names:
            columns[name] = np.concatenate(self._parts.pop(name))
            pa.default_memory_pool().release_unused()
        return columns

    def _check_schema(self, schema: pa.Schema, file: Path) -> None:
        if missing := [name for name in self._choice.names if name not in schema.names]:
            raise SurefootError(
                f"{file} lacks {listed(missing)}, which other files have. Restore it from a copy."
            )
        for name in self._choice.names:
            kind = schema.field(name).type
            if not (is_numeric(kind) or (name == self._choice.success and "string" in str(kind))):
                raise SurefootError(f"{file}: {name} holds images or text, not numbers. Name another column.")

    def _checked(self, batch: pa.RecordBatch, name: str, file: Path) -> Array:
        values, earlier = _matrix(batch, name, self._episode, file), self._parts[name]
        if name in self._choice.labels and values.shape[1] > 1:
            raise SurefootError(f"{file}: {name} is not one number a step. Name another column in its place.")
        if name == self._episode and not ((np.abs(values) < 2**62) & (values == values.round())).all():
            raise SurefootError(f"{file}: {name} is not a whole number in every row. Repair the file.")
        if earlier and values.shape[1] != earlier[0].shape[1]:
            first = next(file for file, rows in self.rows.items() if rows)
            raise SurefootError(
                f"{name} has {values.shape[1]} values in {file}, but {earlier[0].shape[1]} in {first}. "
                "Keep only episodes of one robot in a dataset."
            )
        with np.errstate(over="ignore"):  # Episodes names the value that became infinite
            return values if name in self._choice.labels else values.astype(np.float32, copy=False)


def schema_of(file: Path) -> pa.Schema:
    with decoding(file):
        return pq.read_schema(file)


def is_numeric(kind: pa.DataType) -> bool:
    """Numbers, or lists of them to any depth."""
    if isinstance(kind, (*_LISTS, pa.BaseExtensionType)):
        return is_numeric(kind.value_type if isinstance(kind, _LISTS) else kind.storage_type)
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def _matrix(batch: pa.RecordBatch, name: str, episode: str, file: Path) -> Array:
    """A column, which may hold lists to any depth, as (rows, width). A null number becomes NaN."""
    column, width = batch[name], 1
    while isinstance(column.type, (*_LISTS, pa.BaseExtensionType)):
        if isinstance(column.type, pa.BaseExtensionType):
            column = column.storage
            continue
        sizes = pc.list_value_length(column).fill_null(0).to_numpy()
        usual = int(np.bincount(sizes, minlength=1).argmax())
        if (odd := np.flatnonzero((sizes != usual) | (sizes == 0))).size:
            expected = f", where most have {usual}" if usual else ""
            raise SurefootError(
                f"{file}, episode {batch[episode][int(odd[0]) // width]}: a row of {name} has "
                f"{sizes[odd[0]]} values{expected}. Repair the row or remove the episode."
            )
        column, width = column.flatten(), width * usual
    if column.null_count and is_numeric(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False)).reshape(len(batch), width)
