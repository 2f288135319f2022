"""From a recording's rows to episodes: grouping, time order, outcomes and the frame rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Episode, Episodes, Outcome, Schema
from surefoot.episodes.readers.columns import listed


@dataclass(frozen=True, eq=False)
class Rows:
    """A recording's N steps, in any order."""

    source: Path
    names: Sequence[str]  # of the episodes
    owners: Array  # (N,) index into names
    observations: Array  # (N, O)
    actions: Array  # (N, A)
    observation_names: Sequence[str]
    action_names: Sequence[str]
    times: Array | None = None  # (N,) seconds
    frames: Array | None = None  # (N,) each step's number, which orders an episode in place of its time

    @cached_property
    def groups(self) -> list[Array]:
        """Each episode's rows, first step first."""
        field, clock = ("timestamp", self.times) if self.frames is None else ("frame number", self.frames)
        if clock is None:
            clock = np.arange(len(self.owners))
        order = np.lexsort((clock, self.owners))
        owners, clock = self.owners[order], clock[order]
        repeated = np.flatnonzero((owners[1:] == owners[:-1]) & (clock[1:] == clock[:-1]))
        for faults, fault in (
            (np.flatnonzero(~np.isfinite(clock)), "a row has"),
            (repeated, "two rows have"),
        ):
            if faults.size:
                raise SurefootError(
                    f"{self.source}, episode {self.names[owners[faults[0]]]}: {fault} the {field} "
                    f"{clock[faults[0]]:.15g}. Give each episode its own name, and each step its own {field}."
                )
        return np.split(order, np.searchsorted(owners, np.arange(1, len(self.names))))

    def flagged_outcomes(self, column: str | None, flags: Array | None) -> tuple[list[Outcome], str]:
        """Outcomes from a per-step success flag, and a note. A flag that is never set was never recorded."""
        unknown = [Outcome.UNKNOWN] * len(self.names)
        if flags is None:
            return unknown, "No success column, so outcomes are unknown. --success-column names one."
        if (odd := flags[~np.isin(flags, (0, 1)) & ~np.isnan(flags)]).size:
            raise SurefootError(
                f"{self.source}: {column} holds {odd[0]:g}, not true or false. "
                "Name another column with --success-column."
            )
        if not (flags == 1).any():
            return unknown, f"{column} is never true, so outcomes are taken as unknown, not as failures."
        outcomes = [
            Outcome.SUCCESS if 1 in marks else Outcome.FAILURE if 0 in marks else Outcome.UNKNOWN
            for marks in (flags[rows] for rows in self.groups)
        ]
        return outcomes, f"An episode succeeded if {column} is true at any step."

    def episodes(
        self, format: str, outcomes: Sequence[Outcome], fps: float | None, notes: Sequence[str]
    ) -> Episodes:
        """The episodes, at the rate `fps` or else that of their timestamps."""
        with np.errstate(over="ignore"):  # Episodes names the value that became infinite
            observations, actions = self.observations.astype(np.float32), self.actions.astype(np.float32)
        items = tuple(
            Episode(name, observations[rows], actions[rows], outcome)
            for name, rows, outcome in zip(self.names, self.groups, outcomes, strict=True)
        )
        fps, timing = self._rate(fps)
        schema = Schema(
            observation_names=tuple(self.observation_names), action_names=tuple(self.action_names), fps=fps
        )
        episodes = Episodes(items, schema, str(self.source), format)
        return replace(episodes, notes=(*notes, *timing, *_oddities(episodes)))

    def _rate(self, stated: float | None) -> tuple[float | None, list[str]]:
        gaps = np.empty(0)
        if self.times is not None:
            gaps = np.concatenate([np.diff(self.times[rows]) for rows in self.groups])
            gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
        if not gaps.size:
            return stated, [] if stated else ["The frame rate is not recorded. --fps gives it."]
        usual = np.quantile(gaps, 0.5, method="lower")
        pauses = gaps > 1.75 * usual
        measured = float(f"{1 / gaps[~pauses].mean():.4g}")  # a mean, since timestamps are often rounded
        notes = []
        if pauses.any():
            notes.append(
                f"The timestamps skip in {pauses.sum()} place(s). Each row still counts as one step."
            )
        if stated:
            if abs(measured / stated - 1) > 0.05:
                notes.append(f"The frame rate is taken as {stated:g} Hz; the timestamps say {measured:g}.")
            return stated, notes
        if usual >= 1:
            doubt = f"Timestamps are {usual:g} apart, so hardly in seconds. --fps gives the frame rate."
            return None, [doubt, *notes]
        return measured, [f"The frame rate, {measured:g} Hz, comes from the timestamps.", *notes]


def _oddities(episodes: Episodes) -> list[str]:
    """Notes on data that is valid but may not be what its owner thinks."""
    schema, observations, actions = episodes.schema, episodes.observations, episodes.actions
    constant = [
        name
        for names, values in ((schema.observation_names, observations), (schema.action_names, actions))
        for name, same in zip(names, values.min(axis=0) == values.max(axis=0), strict=True)
        if same
    ]
    notes = [f"Constant throughout: {listed(constant)}."] if constant else []
    inner = np.flatnonzero(episodes.remaining > 1)
    if inner.size and np.array_equal(actions[inner], observations[inner + 1, : schema.action_dim]):
        notes.append("Each action equals the next state: it was copied from the motion, not the command.")
    return notes
