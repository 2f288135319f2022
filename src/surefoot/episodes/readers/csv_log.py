"""CSV and TSV logs, with a row for each step: one file, or a folder of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.limits import check_dimensions
from surefoot.base.types import Array
from surefoot.episodes.model import Outcome
from surefoot.episodes.readers.columns import Choice, Columns, by_number, listed, matching, no_column
from surefoot.episodes.readers.csv_sheet import Sheet, read_sheet, tidied
from surefoot.episodes.readers.files import files_in
from surefoot.episodes.readers.interventions import intervention_columns
from surefoot.episodes.readers.outcomes import from_column, interventions_in, words_in
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.rows import Rows
from surefoot.episodes.readers.sessions import COUNTERS, Log, counts_up, episodes_in

_SUFFIXES = (".csv", ".tsv")
_SUMMARIES = ("total", "totals", "sum", "mean", "average")
_VERDICTS = ("succe", "fail")
_SESSIONS = ("session", "session_id")


def read_log(path: Path, columns: Columns) -> Recording:
    sheets = [read_sheet(file, partial(_recognised, columns)) for file in log_files(path, columns.outcomes)]
    choice = _common_choice(sheets, columns)
    if choice.episode is None and path.is_file():
        raise no_column("episode", sheets[0].header, path)
    numbers = [_numbers(sheet, choice) for sheet in sheets]
    values = {name: np.concatenate([part[name] for part in numbers]) for name in numbers[0]}
    words = [words_in(sheet, choice.success) if choice.success else None for sheet in sheets]
    divided = [_divided(*each, choice) for each in zip(sheets, numbers, words, strict=True)]
    names, owners, naming = _episodes(sheets, divided, choice.episode)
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
    marks = np.concatenate([part for part in words if part is not None]) if choice.success else None
    taken = np.concatenate([interventions_in(sheet, choice.interventions) for sheet in sheets])
    notes = [*choice.notes(name for sheet in sheets for name in sheet.header), *naming]
    groups = dict(zip(names, rows.groups, strict=True))
    numeric = {spelling.get(name, name): partial(_steps, column, groups) for name, column in values.items()}
    return Recording(
        "CSV",
        rows,
        *from_column(rows, choice.success, marks),
        notes,
        numbers=numeric,
        interventions=taken if choice.interventions else None,
    )


def log_files(path: Path, side_file: Path | None = None) -> list[Path]:
    """The logs. A side file of outcomes may lie among them."""
    files = files_in(path, (*_SUFFIXES, ".txt") if path.is_file() else _SUFFIXES)
    return [file for file in files if not side_file or file.resolve() != side_file.resolve()] or files


def _steps(column: Array, groups: Mapping[str, Array], episode: str) -> Iterator[Array]:
    return iter(column[groups[episode], None])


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
    header, file = by_number(filter(None, sheet.header)), sheet.file
    episode, timestamp, success = labels = [
        columns.one(role, header, role, file) for role in ("episode", "timestamp", "success")
    ]
    asked = (*(columns.observation or ()), *(columns.action or ()))
    taken = {*labels, *(name for pattern in asked for name in matching(pattern, header))}
    free = [name for name in header if name not in taken]
    observation, action = (
        columns.several(role, header, by_number(name for name in free if name.startswith(role)), file)
        for role in ("observation", "action")
    )
    check_dimensions(len(observation), len(action), file)
    return Choice(observation, action, episode, timestamp, success)


def _common_choice(sheets: Sequence[Sheet], columns: Columns) -> Choice:
    first, *others = (_choose(sheet, columns) for sheet in sheets)
    for sheet, other in zip(sheets[1:], others, strict=True):
        if differing := set(first.names) ^ set(other.names):
            raise SurefootError(
                f"Only one of {sheets[0].file} and {sheet.file} has {listed(sorted(differing))}. "
                "The logs in a folder need the same columns."
            )
    present = (name for sheet in sheets for name in sheet.header)
    return replace(first, interventions=intervention_columns(present, first.success))


def _numbers(sheet: Sheet, choice: Choice) -> dict[str, Array]:
    names = [*choice.observation, *choice.action]
    if choice.timestamp is None:
        return sheet.numbers(names)
    if sheet.holds_numbers(choice.timestamp):
        return sheet.numbers([*names, choice.timestamp])
    fix = "Write seconds, or a date and time such as 2025-01-31 14:00:00.25."
    times = sheet.translate(choice.timestamp, _seconds, fix).astype(np.float64)
    return sheet.numbers(names) | {choice.timestamp: times}


def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _episodes(
    sheets: Sequence[Sheet], divided: Sequence[tuple[list[str], Array, list[str]]], column: str | None
) -> tuple[list[str], Array, list[str]]:
    """The episodes' names, each row's episode, and notes. No episode spans two files."""
    names: list[tuple[Path, str]] = []
    owners, notes = [], ["With no episode column, each file is one episode."] if column is None else []
    for sheet, (found, local, said) in zip(sheets, divided, strict=True):
        owners.append(len(names) + local)
        names += [(sheet.file, name) for name in found]
        notes += said
    if len({name for _, name in names}) == len(names):
        return [name for _, name in names], np.concatenate(owners), notes
    notes.append("Files reuse episode names. Each file's episodes are taken as its own.")
    return [f"{file.name}/{name}" for file, name in names], np.concatenate(owners), notes


def _divided(
    sheet: Sheet, numbers: Mapping[str, Array], marks: Array | None, choice: Choice
) -> tuple[list[str], Array, list[str]]:
    """One file's episodes, each row's, and notes. Those that share the name 1 become 1#1, 1#2 and so on."""
    column, size = choice.episode, len(sheet.lines)
    names, named = _named(sheet, column) if column else ([sheet.file.stem], np.zeros(size, int))

    def doubt(row: int, reason: str) -> SurefootError:
        return SurefootError(
            f"{sheet.file}, line {sheet.lines[row]}: episode {names[named[row]]:.40} may be two episodes. "
            f"{reason}. If it is, give each its own name, or add a column `session`. If it is one, put its "
            "rows together under one header, with the outcome only in the last."
        )

    with np.errstate(all="ignore"):  # Rows names a timestamp that is not finite
        groups = episodes_in(_log(sheet, named, numbers, marks, choice), doubt)
    groups.sort(key=lambda rows: int(rows.min()))
    places = [int(named[rows[0]]) for rows in groups]
    uses, seen, turns = Counter(places), Counter[int](), []
    for place in places:
        seen[place] += 1
        turns.append(seen[place])
    found, owners = list[str](), np.empty(size, int)
    for turn, place, number in sorted(zip(turns, places, range(len(groups)), strict=True)):
        owners[groups[number]] = len(found)
        found.append(names[place] if uses[place] == 1 else f"{names[place]}#{turn}")
    if len(set(found)) < len(found):
        raise SurefootError(f"{sheet.file} uses an episode's name again. Give each its own.")
    reused = [names[place] for place, count in uses.items() if count > 1]
    note = (
        f"{sheet.file.name} has several episodes named {listed(reused)}. They are numbered #1, #2 and so on."
    )
    return found, owners, [note] if reused else []


def _log(
    sheet: Sheet, named: Array, numbers: Mapping[str, Array], marks: Array | None, choice: Choice
) -> Log:
    for name in _SESSIONS:
        if name in sheet.header and name != choice.episode:
            sessions = sheet.translate(name, lambda text: tidied(text).lower(), "")
            if all(sessions):
                named = named + (named.max() + 1) * np.unique(sessions, return_inverse=True)[1]
    spare = (sheet.counter(name) for name in COUNTERS if name not in choice.names)
    clocks = [numbers[choice.timestamp]] if choice.timestamp else []
    clocks += [counter for counter in spare if counter is not None and counts_up(counter, named)]
    verdicts = np.zeros(len(named), bool)
    if choice.success:
        verdicts[:] = sheet.translate(choice.success, lambda text: text.lower().startswith(_VERDICTS), "")
    marks = np.full(len(named), Outcome.UNKNOWN.value, object) if marks is None else marks
    return Log(named, clocks, np.searchsorted(sheet.repeats, sheet.lines), marks, verdicts)


def _named(sheet: Sheet, column: str) -> tuple[list[str], Array]:
    """One file's episode names, each as first spelled, and the index of each row's."""
    spellings: dict[str, str] = {}

    def key(text: str) -> str:
        if not (name := tidied(text)):
            raise ValueError
        return spellings.setdefault(name.lower(), name)

    named = sheet.translate(column, key, "Name the episode in every row.")
    if named[-1].lower() in _SUMMARIES and (named == named[-1]).sum() == 1:
        raise sheet.fault(
            column, len(named) - 1, "That sums up the log, and is no step of it. Remove the line."
        )
    places = {name: i for i, name in enumerate(by_number(spellings.values()))}
    return list(places), np.array([places[name] for name in named])
