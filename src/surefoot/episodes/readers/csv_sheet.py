"""A delimited text file as named columns of text, wherever its header is and whatever separates its cells."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefoot.base.errors import SurefootError
from surefoot.base.limits import Allowance
from surefoot.base.types import Array

_DELIMITERS = ",;\t|"
_TITLE_LINES = 100  # how far down the header may be
_BATCH = 2**17  # cells held as Python strings at a time
_CELL_BYTES = 32  # that an empty one takes on its way into a column
LONGEST_LINE, MOST_COLUMNS = 2**20, 2**14
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


@dataclass(frozen=True, eq=False)
class Sheet:
    file: Path
    delimiter: str
    header: Sequence[str]  # in lower case, without stray spaces
    cells: pa.ChunkedArray  # a list of strings for each row
    lines: Array  # (rows,) where each row is in the file
    repeats: Array  # the lines at which the header comes again

    def text(self, name: str) -> pa.Array:
        if self.header.count(name) > 1:
            raise SurefootError(f"{self.file} has two columns named {name!r}. Rename or remove one.")
        return pc.utf8_trim_whitespace(pc.list_element(self.cells, self.header.index(name))).combine_chunks()

    def fault(self, name: str, row: int, fix: str) -> SurefootError:
        """An error that names a cell and its value."""
        value = self.text(name)[int(row)].as_py()
        shown = f"{value!r:.40}" if value else "empty"
        return SurefootError(f"{self.file}, line {self.lines[row]}: {name} is {shown}. {fix}")

    def translate(self, name: str, meaning: Callable[[str], object], fix: str) -> Array:
        """A column's meanings, worked out once for each distinct text."""
        encoded = self.text(name).dictionary_encode()
        codes, meanings = encoded.indices.to_numpy(), []
        for code, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                meanings.append(meaning(text))
            except (KeyError, ValueError):
                raise self.fault(name, int(np.argmax(codes == code)), fix) from None
        return np.asarray(np.array(meanings, object)[codes])

    def holds_numbers(self, name: str) -> bool:
        return bool(_matches(self.text(name), _NUMBER).any())

    def counter(self, name: str) -> Array | None:
        """A column that nobody asked for, if it is there and holds only plain numbers."""
        if self.header.count(name) != 1 or not _matches(text := self.text(name), _NUMBER).all():
            return None
        values: Array = pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()
        return values if np.isfinite(values).all() else None

    def numbers(self, names: Sequence[str]) -> dict[str, Array]:
        """Columns of float64 that share one decimal mark, a point or a comma."""
        texts = {name: pc.replace_substring(self.text(name), "−", "-") for name in names}
        for name, text in texts.items():
            valid = _matches(text, _NUMBER)
            if not valid.any():
                fix = "It holds no numbers. --observation-column and --action-column choose other columns."
                raise self.fault(name, 0, fix)
            if not valid.all():
                raise self.fault(name, int(valid.argmin()), "Write a plain number, or remove the episode.")
        self._check_decimal_mark(texts)
        return {
            name: pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()
            for name, text in texts.items()
        }

    def _check_decimal_mark(self, texts: dict[str, pa.Array]) -> None:
        """The mark that is unusual with this delimiter might separate thousands instead."""
        usual, unusual = ",." if self.delimiter == ";" else ".,"
        marked = {name: rows for name, text in texts.items() if (rows := _holding(text, unusual)).size}
        if not marked:
            return
        grouped = rf"^[+-]?[1-9]\d{{0,2}}[{unusual}]\d{{3}}$"
        if any(_holding(text, usual).size for text in texts.values()):
            fix = f"Other numbers have {usual!r} as their decimal mark. Use one mark, and none for thousands."
        elif all(_matches(texts[name], grouped)[rows].all() for name, rows in marked.items()):
            fix = f"{unusual!r} could mark decimals or thousands. Use only {usual!r}, for decimals."
        else:
            return
        name, rows = next(iter(marked.items()))
        raise self.fault(name, rows[0], fix)


def read_sheet(file: Path, recognised: Callable[[Sequence[str]], int]) -> Sheet:
    """Read a file whose header is the line with the most `recognised` names."""
    try:
        with file.open(encoding="utf-8-sig", newline="") as stream:
            top = list(islice(_lines(stream, file), _TITLE_LINES))
            start, delimiter, header = _find_header(top, recognised, file)
            stream.seek(0)
            below = islice(_lines(stream, file), start + 1, None)
            reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
            lines, repeats = list[int](), list[int]()
            numbered = ((start + 1 + reader.line_num, row) for row in reader)
            rows = _body(numbered, header, lines, repeats, file)
            batches = iter(lambda: list(islice(rows, _BATCH // len(header))), [])
            chunks = [pa.array(batch, pa.list_(pa.string())) for batch in batches]
    except UnicodeDecodeError as error:
        raise SurefootError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise SurefootError(f"{file} is not a table ({error}). Look for a stray quote.") from error
    if not lines:
        raise SurefootError(f"{file} has no rows below its header. Add them, or give another file.")
    return Sheet(file, delimiter, header, pa.chunked_array(chunks), np.array(lines), np.array(repeats))


def tidied(text: str) -> str:
    """With plain, single spaces, and 3 for the 3.0 that spreadsheets and data frames write."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", " ".join(text.replace("\0", "").split()))


def _lines(stream: TextIO, file: Path) -> Iterator[str]:
    for number, line in enumerate(iter(partial(stream.readline, LONGEST_LINE + 1), ""), 1):
        if len(line) > LONGEST_LINE or (
            len(line) > MOST_COLUMNS and max(map(line.count, _DELIMITERS)) >= MOST_COLUMNS
        ):
            raise SurefootError(
                f"{file}, line {number} is past the limit of {LONGEST_LINE:,} characters and "
                f"{MOST_COLUMNS:,} columns. Write one step a line, with fewer columns."
            )
        yield line


def _find_header(
    top: Sequence[str], recognised: Callable[[Sequence[str]], int], file: Path
) -> tuple[int, str, list[str]]:
    """The header's line index, its delimiter and its names. Among equals, the one with most words wins."""
    readings = [
        (index, delimiter, names)
        for index, line in enumerate(top)
        for delimiter in _DELIMITERS
        if (names := _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])))
    ]
    if not readings:
        raise SurefootError(f"{file} is empty. It needs a header, and rows below it.")
    return max(readings, key=lambda r: (recognised(r[2]), sum(name[:1].isalpha() for name in r[2])))


def _names(row: Sequence[str]) -> list[str]:
    names = [" ".join(cell.lstrip("\ufeff#").split()).lower() for cell in row]  # NumPy writes "# episode"
    while names and not names[-1]:
        names.pop()
    return names


def _body(
    rows: Iterator[tuple[int, list[str]]], header: list[str], lines: list[int], repeats: list[int], file: Path
) -> Iterator[list[str]]:
    """The rows that hold steps, as wide as the header or wider.

    Their line numbers go to `lines`, and those of the header's copies to `repeats`.
    """
    width, first, short = len(header), header[0], []
    allowance = Allowance(file)

    def misfit(line: int, cells: int) -> SurefootError:
        return SurefootError(
            f"{file}, line {line} has {cells} cell(s), but the header has {width}. "
            "Complete or remove the line, and quote any cell that contains the separator."
        )

    for line, row in rows:
        if not any(map(str.strip, row)) or (len(row) < width and row[0].startswith("#")):
            continue
        if first in row[0].lower() and _names(row) == header:  # logs joined end to end
            repeats.append(line)
            continue
        if any(map(str.strip, row[width:])):
            raise misfit(line, len(row))
        if len(row) < width:
            allowance.spend(_CELL_BYTES * (width - len(row)))
            short.append((line, len(row)))
            row += [""] * (width - len(row))
        lines.append(line)
        yield row
    if 0 < len(short) < len(lines) / 2:  # most rows: empty last cells were left off. A few: cells were lost
        raise misfit(*short[0])


def _matches(text: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(text, pattern))


def _holding(text: pa.Array, mark: str) -> Array:
    return np.flatnonzero(np.asarray(pc.match_substring(text, mark)))
