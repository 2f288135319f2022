"""Telling apart the episodes of a log that share a name, as when each session counts from 1 again.

Rows may be shuffled or interleaved, and an episode may pause. So a name is split where its clock starts
again, or where it comes back and the clock or the outcomes show that it had ended. A doubt is an error.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Outcome

COUNTERS = ("frame", "frame_index", "frame_id", "step", "step_index", "timestep", "time_step", "time", "t")

# Gaps in a clock, in steps: dropped frames, a pause, a long one, and one that no episode has.
_STEADY, _PAUSE, _LONG, _ENDLESS = 2.5, 10, 100, 2000
_ENDLESS_SECONDS = 60
_ABSENCE = 10  # times the usual distance between an interleaved episode's rows


@dataclass(frozen=True, eq=False)
class Log:
    """What each of a file's N rows says about where episodes end."""

    owners: Array  # (N,) the index of its episode's name, within its session if a column gives that
    clocks: Sequence[Array]  # each (N,): the timestamps, or counters of steps. The first orders the rows
    headers: Array  # (N,) how often the header was repeated above it
    marks: Array  # (N,) its entry in the column of outcomes
    verdicts: Array  # (N,) whether that is a word such as `failure`, and no `false` that may mean "not yet"


def episodes_in(log: Log, doubt: Callable[[int, str], SurefootError]) -> list[Array]:
    """Each episode's rows. `doubt` makes the error for a row that may or may not start one."""
    order = np.argsort(log.owners, kind="stable")
    pieces = np.split(order, np.flatnonzero(np.diff(log.owners[order])) + 1)
    for clock in log.clocks:
        if not _is_shuffled(np.concatenate([np.diff(clock[rows]) for rows in pieces])):
            pieces = [part for rows in pieces for part in _runs(log, clock, rows)]
    if log.clocks:
        pieces = [rows[np.argsort(log.clocks[0][rows], kind="stable")] for rows in pieces]
    step = _usual_step([log.clocks[0][rows] for rows in pieces]) if log.clocks else None
    found = [_ends(log, rows, step) for rows in pieces]
    reused = len(pieces) > len(np.unique(log.owners)) or any(sure.any() for sure, _ in found)
    episodes = []
    for rows, (sure, doubts) in zip(pieces, found, strict=True):
        ends = sure | _breaks(log, rows) if reused else sure  # where one name is used again, so are others
        for reason, places in doubts.items():
            if (open_ := places & ~ends).any():
                raise doubt(int(rows[open_.argmax() + 1]), reason)
        episodes += np.split(rows, np.flatnonzero(ends) + 1)
    return episodes


def restarts(clock: Array, breaks: Array | None = None) -> Iterator[int]:
    """Where a clock goes back: to run through the same times again, or at one of the `breaks` in its rows.

    Rows that are only out of order are no restart.
    """
    gaps = np.diff(clock)
    falls = np.flatnonzero(gaps < 0) + 1
    if not falls.size or not (gaps > 0).any() or _is_shuffled(gaps):
        return
    if np.ptp(ordered := np.diff(np.sort(clock))) < 0.1 * ordered.mean():
        return
    slack = np.median(gaps[gaps > 0]) / 2
    for fall, (before, after) in zip(falls.tolist(), pairwise(np.split(clock, falls)), strict=True):
        shared = (
            ((one > other[0] - slack) & (one < other[-1] + slack)).sum()
            for one, other in ((before, after), (after, before))
        )
        resent = after[0] > before[0] + slack and np.isin(before[before >= after[0]], after).all()
        if (breaks is not None and breaks[fall - 1]) or (min(shared) >= 2 and not resent):
            yield fall


def counts_up(values: Array, owners: Array) -> bool:
    """Whether a column mostly rises from one row of an episode to the next."""
    order = np.argsort(owners, kind="stable")
    rises = np.diff(values[order])[np.diff(owners[order]) == 0] > 0
    return bool(2 * rises.sum() > len(rises))


def _is_shuffled(gaps: Array) -> bool:
    return len(gaps) > 12 and (gaps < 0).mean() > 0.3


def _runs(log: Log, clock: Array, rows: Array) -> list[Array]:
    if (np.diff(clock[rows]) >= 0).all():
        return [rows]
    return np.split(rows, list(restarts(clock[rows], _breaks(log, rows))))


def _breaks(log: Log, rows: Array) -> Array:
    return np.asarray(_absences(rows) | (np.diff(log.headers[rows]) != 0))


def _usual_step(clocks: Sequence[Array]) -> float | None:
    gaps = np.concatenate([np.diff(clock) for clock in clocks])
    return float(np.quantile(gaps[gaps > 0], 0.5, method="lower")) if (gaps > 0).any() else None


def _ends(log: Log, rows: Array, step: float | None) -> tuple[Array, dict[str, Array]]:
    """Between each of a name's rows and the next: whether an episode surely ends, and why one might."""
    marks = log.marks[rows]
    marked, failed = marks != Outcome.UNKNOWN, (marks == Outcome.FAILURE)[:-1]
    away, header = _absences(rows), np.diff(log.headers[rows]) != 0
    changes = marked[:-1] & marked[1:] & (marks[:-1] != marks[1:])
    # An outcome between empty cells is in an episode's last row, if another one follows.
    closes = marked[:-1] & ~marked[1:] & ~np.r_[True, marked[:-1]][:-1]
    closes &= np.cumsum(marked)[:-1] < marked.sum()
    worded, told = log.verdicts[rows[:-1]], "An earlier row already gives its outcome"
    if step is None:
        sure = (away & header) | ((away | header) & (closes | changes)) | (closes & worded)
        return sure, {
            told: closes | (changes & worded & failed),
            "It comes back after other episodes": away,
            "It goes on below a repeated header": header,
        }
    seconds = np.diff(log.clocks[0][rows])
    gaps = seconds / step
    lasting = np.arange(len(gaps)) < len(gaps) - 1  # a last row may have waited for someone's verdict
    sure = (gaps > _STEADY) & (away | header | closes)
    sure |= lasting & (((gaps > _LONG) & changes) | ((gaps > _ENDLESS) & (seconds > _ENDLESS_SECONDS)))
    redeemed = failed & (marks == Outcome.SUCCESS).any()
    paused = lasting & (((gaps > _PAUSE) & changes) | ((gaps > _LONG) & redeemed))
    return sure, {told: closes & failed, "It goes on after a pause, to another outcome": paused}


def _absences(rows: Array) -> Array:
    """Whether other episodes come between each row and the next, and not merely by taking turns."""
    apart = np.abs(np.diff(rows))
    left = apart > 1
    if not left.any() or not (np.r_[True, left] & np.r_[left, True]).any():  # no row stands alone
        return left
    usual = np.maximum(np.r_[1, apart[:-1]], np.r_[apart[1:], 1]).clip(
        np.quantile(apart, 0.9, method="lower")
    )
    return np.asarray(apart > _ABSENCE * usual)
