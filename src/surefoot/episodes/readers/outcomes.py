"""How episodes ended: from a column of flags or of words, or from a side file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import OUTCOME_WORDS, Episode, Outcome
from surefoot.episodes.readers.columns import listed
from surefoot.episodes.readers.csv_sheet import Sheet, read_sheet, tidied
from surefoot.episodes.readers.interventions import FLAGS, flag, intervention_columns
from surefoot.episodes.readers.rows import Rows

_WORDS = "Write true, false, yes, no, 1, 0, success, failure, timeout or abort, or leave it empty."
_SIDE_COLUMNS = (("episode", "episode_index", "episode_id", "demo"), ("outcome", "success", "result"))


def from_column(rows: Rows, column: str | None, marks: Array | None) -> tuple[list[Outcome], str]:
    """Each episode's outcome from a mark at each step, a flag or a word; and a note on how."""
    unknown = [Outcome.UNKNOWN] * len(rows.names)
    if marks is None:
        return unknown, "Outcomes are unknown. --success-column names a column of them, --outcomes a file."
    if marks.dtype.kind in "OSTU":
        wheres = (f"{rows.source}, episode {name}" for name in rows.names)
        outcomes = [_last_word(marks[g], column, where) for g, where in zip(rows.groups, wheres, strict=True)]
        return outcomes, f"An episode's outcome is its last entry under {column}."
    if (odd := marks[~np.isin(marks, (0, 1)) & ~np.isnan(marks)]).size:
        raise SurefootError(
            f"{rows.source}: {column} holds {odd[0]:g}, not true or false. "
            "Name another column with --success-column."
        )
    if not (marks == 1).any():
        return unknown, f"{column} is never true, so outcomes are taken as unknown, not as failures."
    outcomes = [
        Outcome.SUCCESS if 1 in flags else Outcome.FAILURE if 0 in flags else Outcome.UNKNOWN
        for flags in (marks[group] for group in rows.groups)
    ]
    return outcomes, f"An episode succeeded if {column} is true at any step."


def words_in(sheet: Sheet, column: str) -> Array:
    """A sheet's column of outcomes, each in its standard spelling."""
    return sheet.translate(column, lambda text: _meaning(text).value, _WORDS)


def interventions_in(sheet: Sheet, columns: Sequence[str]) -> Array:
    """For each row, whether any of these columns that the sheet has is true."""
    flagged = [sheet.translate(name, flag, FLAGS).astype(bool) for name in columns if name in sheet.header]
    return np.asarray(np.any([np.zeros(len(sheet.lines), bool), *flagged], axis=0))


def from_side_file(file: Path, episodes: Sequence[Episode], source: object) -> tuple[list[Episode], str]:
    """The episodes with the outcomes that a file of episode, outcome gives them; and a note."""
    if not file.is_file():
        raise SurefootError(f"{file} is not a file. --outcomes takes a CSV file of episode, outcome.")
    sheet = read_sheet(file, lambda header: sum(not set(header).isdisjoint(n) for n in _SIDE_COLUMNS))
    named_by, told_by = (_side_column(sheet, names) for names in _SIDE_COLUMNS)
    exact, loose = defaultdict(list), defaultdict(list)
    for i, episode in enumerate(episodes):
        exact[episode.name].append(i)
        loose[_plain(episode.name)].append(i)
    given: dict[int, Outcome] = {}
    helped, items = interventions_in(sheet, intervention_columns(sheet.header)), list(episodes)
    entries = zip(sheet.text(named_by).to_pylist(), map(Outcome, words_in(sheet, told_by)), strict=True)
    for row, (name, outcome) in enumerate(entries):
        found = exact.get(name) or loose.get(_plain(name), [])
        if len(found) != 1:
            known = listed([episode.name for episode in episodes])
            count = "several episodes" if found else "no episode"
            raise sheet.fault(named_by, row, f"{source} has {count} of that name. It has: {known}.")
        if outcome.known and not len(episodes[found[0]]):
            raise sheet.fault(
                told_by, row, f"Episode {name} broke off before its first step. Remove the line."
            )
        if outcome is not Outcome.UNKNOWN and given.setdefault(found[0], outcome) is not outcome:
            earlier = f"An earlier line gives episode {name} as {given[found[0]]}. Keep one of the two."
            raise sheet.fault(told_by, row, earlier)
        if helped[row] and not (episode := items[found[0]]).rescued:  # at which steps, nobody says
            items[found[0]] = replace(episode, interventions=np.ones(len(episode), bool))
    note = f"{file.name} gives the outcomes of {len(given)} of {len(episodes)} episodes."
    recorded = {i: episodes[i].rescue or episodes[i].outcome for i in given}
    if changed := sum(recorded[i] not in (Outcome.UNKNOWN, new) for i, new in given.items()):
        note += f" It overrules the recording on {changed}."
    return [replace(e, outcome=given[i], rescue=None) if i in given else e for i, e in enumerate(items)], note


def _meaning(word: object) -> Outcome:
    text = word.decode(errors="replace") if isinstance(word, bytes) else str(word)
    return OUTCOME_WORDS[tidied(text).lower()]


def _last_word(words: Array, column: str | None, where: str) -> Outcome:
    """The last entry. Before it, `false` means "not yet", and any other entry must agree with it."""
    try:
        latest_first = [_meaning(word) for word in dict.fromkeys(words[::-1].tolist())]
    except KeyError as error:
        raise SurefootError(f"{where}: {column} is {error.args[0]!r:.40}. {_WORDS}") from None
    given: list[Outcome] = [mark for mark in latest_first if mark is not Outcome.UNKNOWN]
    last, *earlier = given or [Outcome.UNKNOWN]
    if others := set(earlier) - {last, Outcome.FAILURE}:
        raise SurefootError(
            f"{where} is marked {min(others)}, and later {last}. "
            "Give one outcome, in every row or only in the last."
        )
    return last


def _side_column(sheet: Sheet, names: Sequence[str]) -> str:
    found = [name for name in names if name in sheet.header]
    if len(found) > 1:
        raise SurefootError(f"{sheet.file} has both {found[0]} and {found[1]}. Rename or remove one.")
    if not found:
        raise SurefootError(
            f"{sheet.file} has no column {names[0]!r}, only {listed(sheet.header)}. "
            "Head its columns episode, outcome."
        )
    return found[0]


def _plain(name: str) -> str:
    """3, 3.0, 003, demo_3 and Episode_000003 are one name."""
    number = re.fullmatch(r"(?:(?:demo|episode)[ _-]?)?(\d+)", name := tidied(name.lower()))
    return number[1].lstrip("0") or "0" if number else name
