"""A recording's rows: their grouping into episodes, their order in time, and the frame rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.limits import LARGEST_NUMBER, check_dimensions
from surefoot.base.types import Array
from surefoot.episodes.readers.columns import Choice, dimension_names

_SHORTEST_STEP = 1e-9  # seconds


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

    @classmethod
    def of(
        cls,
        source: Path,
        names: Sequence[str],
        owners: Array,
        values: Mapping[str, Array],
        choice: Choice,
        frames: Array | None,
        labels: Mapping[str, Sequence[str]],
    ) -> "Rows":
        """From the chosen columns, each (N, width). A recording of pixels alone observes none."""
        observed, acted = ({key: values[key] for key in keys} for keys in (choice.observation, choice.action))
        observation_dim, action_dim = (sum(v.shape[1] for v in part.values()) for part in (observed, acted))
        check_dimensions(observation_dim, action_dim, source)
        observations, actions = (_side_by_side([*part.values()], len(owners)) for part in (observed, acted))
        dimensions = dimension_names(observed, labels), dimension_names(acted, labels)
        times = values[choice.timestamp][:, 0].astype(np.float64) if choice.timestamp else None
        return cls(source, names, owners, observations, actions, *dimensions, times, frames)

    def check_magnitudes(self) -> None:
        """Loggers write the largest float for a reading that is missing. It would spoil every statistic."""
        for values, names in ((self.observations, self.observation_names), (self.actions, self.action_names)):
            extreme = max(float(values.max(initial=0)), -float(values.min(initial=0)))
            if LARGEST_NUMBER < extreme < np.inf:  # Episodes names what is not finite
                row, column = np.argwhere(np.abs(values.astype(np.float64)) > LARGEST_NUMBER)[0]
                owner = self.owners[row]
                frame = self.groups[owner].tolist().index(row)
                raise SurefootError(
                    f"{self.source}, episode {self.names[owner]}, frame {frame}: {names[column]} is "
                    f"{values[row, column]:g}, and the limit is {LARGEST_NUMBER:g}. "
                    "Repair the value or remove the episode."
                )

    def split(self, values: Array) -> list[Array]:
        """(N, width) values as float32, an episode at a time. Rows that are in order are not copied."""
        with np.errstate(over="ignore"):  # Episodes names the value that became infinite
            values = values.astype(np.float32, copy=False)
        return [
            values[rows[0] : rows[-1] + 1] if len(rows) and (np.diff(rows) == 1).all() else values[rows]
            for rows in self.groups
        ]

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

    def rate(self, stated: float | None) -> tuple[float | None, list[str]]:
        """The frame rate, as stated or else from the timestamps; and notes."""
        gaps = np.empty(0)
        if self.times is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                gaps = np.concatenate([np.diff(self.times[rows]) for rows in self.groups])
            gaps = gaps[(gaps >= _SHORTEST_STEP) & (gaps < LARGEST_NUMBER)]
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


def _side_by_side(columns: Sequence[Array], rows: int) -> Array:
    return columns[0] if len(columns) == 1 else np.hstack([np.empty((rows, 0), np.float32), *columns])
