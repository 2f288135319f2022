"""CSV and TSV logs, with a row for each step: one file, or a folder of them."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes, Outcome
from surefoot.episodes.readers.columns import Choice, Columns, listed, matching, no_column
from surefoot.episodes.readers.csv_sheet import Sheet, read_sheet
from surefoot.episodes.readers.rows import Rows

_SUFFIXES = (".csv", ".tsv")
_LAST_NUMBER = re.compile(r"\d{1,30}(?=\D*$)")
_OUTCOMES = {
    word: outcome
    for outcome, words in {
        Outcome.SUCCESS: ("success", "succeeded", "successful", "true", "t", "yes", "y", "1"),
        Outcome.FAILURE: ("failure", "failed", "fail", "false", "f", "no", "n", "0"),
        Outcome.TIMEOUT: ("timeout", "timed out"),
        Outcome.ABORT: ("abort", "aborted"),
        Outcome.UNKNOWN: ("unknown", "", "-", "nan", "na", "n/a", "none", "null"),
    }.items()
    for word in words
}


def is_log(path: Path) -> bool:
    return bool(_files(path))


def read_log(path: Path, columns: Columns) -> Episodes:
    sheets = [read_sheet(file, partial(_recognised, columns)) for file in _files(path)]
    choice = _common_choice(sheets, columns)
    if choice.episode is None and path.is_file():
        raise no_column("episode", sheets[0].header, path)
    numbers = [_numbers(sheet, choice) for sheet in sheets]
    values = {name: np.concatenate([part[name] for part in numbers]) for name in numbers[0]}
    names, owners, naming = _episodes(sheets, choice.episode)
    spelling = {name.lower(): name for name in (*(columns.observation or ()), *(columns.action or ()))}
    rows = Rows(
        source=path,
        names=names,
        owners=owners,
        observations=np.column_stack([values[name] for name in choice.observation]),
        actions=np.column_stack([values[name] for name in choice.action]),
        observation_names=[spelling.get(name, name) for name in choice.observation],
        action_names=[spelling.get(name, name) for name in choice.action],
        times=values[choice.timestamp] if choice.timestamp else None,
    )
    if choice.success is None:
        outcomes, verdict = rows.flagged_outcomes(None, None)
    else:
        marks = np.concatenate([_marks(sheet, choice.success) for sheet in sheets])
        outcomes = [
            _outcome(marks[g], f"{path}, episode {n}") for n, g in zip(names, rows.groups, strict=True)
        ]
        verdict = f"An episode's outcome is its last entry under {choice.success}."
    notes = [*choice.notes(name for sheet in sheets for name in sheet.header), *naming, verdict]
    return rows.episodes("CSV", outcomes, columns.fps, notes)


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() in (*_SUFFIXES, ".txt") else []
    found = (file for file in sorted(path.iterdir()) if file.suffix.lower() in _SUFFIXES)
    files = {file.name: file for file in found if not file.name.startswith((".", "~$"))}
    return [files[name] for name in _by_number(files)]


def _recognised(columns: Columns, header: Sequence[str]) -> int:
    """How many of the five roles a line would fill as the header."""
    wanted = (
        columns.observation or ["observation*"],
        columns.action or ["action*"],
        [columns.episode or "episode"],
        [columns.timestamp or "timestamp"],
        [columns.success or "success"],
    )
    return sum(bool(matching(names[0], header)) for names in wanted)


def _choose(sheet: Sheet, columns: Columns) -> Choice:
    header, file = _by_number(filter(None, sheet.header)), sheet.file
    labels = [columns.one(role, header, role, file) for role in ("episode", "timestamp", "success")]
    asked = (*(columns.observation or ()), *(columns.action or ()))
    taken = {*labels, *(name for pattern in asked for name in matching(pattern, header))}
    free = [name for name in header if name not in taken]
    observation, action = (
        columns.several(role, header, _by_number(name for name in free if name.startswith(role)), file)
        for role in ("observation", "action")
    )
    return Choice(observation, action, *labels)


def _common_choice(sheets: Sequence[Sheet], columns: Columns) -> Choice:
    first, *others = (_choose(sheet, columns) for sheet in sheets)
    for sheet, other in zip(sheets[1:], others, strict=True):
        if differing := set(first.names) ^ set(other.names):
            raise SurefootError(
                f"Only one of {sheets[0].file} and {sheet.file} has {listed(sorted(differing))}. "
                "The logs in a folder need the same columns."
            )
    return first


def _numbers(sheet: Sheet, choice: Choice) -> dict[str, Array]:
    names = [*choice.observation, *choice.action]
    if choice.timestamp is None:
        return sheet.numbers(names)
    if sheet.holds_numbers(choice.timestamp):
        return sheet.numbers([*names, choice.timestamp])
    fix = "Write seconds, or a date and time such as 2025-01-31 14:00:00.25."
    return sheet.numbers(names) | {choice.timestamp: _translate(sheet, choice.timestamp, _seconds, fix)}


def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _episodes(sheets: Sequence[Sheet], column: str | None) -> tuple[list[str], Array, list[str]]:
    """The episodes' names, each row's episode, and notes. No episode spans two files."""
    names: list[tuple[Path, str]] = []
    owners = []
    for sheet in sheets:
        found, local = (
            ([sheet.file.stem], np.zeros(len(sheet.lines), int)) if column is None else _named(sheet, column)
        )
        owners.append(len(names) + local)
        names += [(sheet.file, name) for name in found]
    notes = ["With no episode column, each file is one episode."] if column is None else []
    if len({name for _, name in names}) == len(names):
        return [name for _, name in names], np.concatenate(owners), notes
    notes.append("Files reuse episode names. Each file's episodes are taken as its own.")
    return [f"{file.name}/{name}" for file, name in names], np.concatenate(owners), notes


def _named(sheet: Sheet, column: str) -> tuple[list[str], Array]:
    """One file's episode names, each as first spelled, and the index of each row's."""
    spellings: dict[str, str] = {}

    def key(text: str) -> str:
        if not (name := _whole(text)):
            raise ValueError
        return spellings.setdefault(name.lower(), name)

    named = _translate(sheet, column, key, "Name the episode in every row.")
    places = {name: i for i, name in enumerate(_by_number(spellings.values()))}
    return list(places), np.array([places[name] for name in named])


def _marks(sheet: Sheet, column: str) -> Array:
    fix = "Write true, false, yes, no, 1, 0, success, failure, timeout or abort, or leave it empty."
    return _translate(sheet, column, lambda text: _OUTCOMES[_whole(text).lower()].value, fix)


def _outcome(marks: Array, where: str) -> Outcome:
    """The last entry. Before it, `false` means "not yet", and any other entry must agree with it."""
    given = marks[marks != Outcome.UNKNOWN.value]
    if not given.size:
        return Outcome.UNKNOWN
    if others := set(given.tolist()) - {given[-1], Outcome.FAILURE.value}:
        raise SurefootError(
            f"{where} is marked {min(others)}, and later {given[-1]}. "
            "Give one outcome, in every row or only in the last."
        )
    return Outcome(given[-1])


def _translate(sheet: Sheet, column: str, meaning: Callable[[str], object], fix: str) -> Array:
    """A column's meanings, worked out once for each distinct text."""
    encoded = sheet.text(column).dictionary_encode()
    codes, meanings = encoded.indices.to_numpy(), []
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            meanings.append(meaning(text))
        except (KeyError, ValueError):
            raise sheet.fault(column, int(np.argmax(codes == code)), fix) from None
    return np.asarray(np.array(meanings)[codes])


def _whole(text: str) -> str:
    """Spreadsheets and data frames write 3 as 3.0."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", text)


def _by_number(names: Iterable[str]) -> list[str]:
    """Names in their given order, except that neighbours which differ only in a last number follow it."""
    ordered = []
    for _, run in groupby(names, key=lambda name: _LAST_NUMBER.sub("#", name.lower())):
        ordered += sorted(run, key=lambda name: [int(digits) for digits in _LAST_NUMBER.findall(name)])
    return ordered
