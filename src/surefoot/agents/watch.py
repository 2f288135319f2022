"""The guard at work on a batch of episodes, before and after each command is worked out."""

from typing import Any

import numpy as np

from surefoot.agents.faults import blame
from surefoot.agents.guard import Guard
from surefoot.agents.observations import flatten, unmatched_keys
from surefoot.agents.screening import Screen
from surefoot.base.compiled import compiled
from surefoot.base.types import Array
from surefoot.episodes.model import Schema


class Watch:
    def __init__(self, guard: Guard, layout: Schema, low: Array, high: Array) -> None:
        """`low` and `high` are the action space."""
        self._layout, self._screen, joints = layout, Screen(guard, layout.observation_names), guard.joints
        self._actions, self._columns = np.array([(j.action, j.column) for j in joints], int).reshape(-1, 2).T
        numbers = np.array([(j.scale, j.offset, j.lead, j.speed) for j in joints]).reshape(-1, 4).T
        self._scales, self._offsets, _, self._speeds = numbers
        self._bounds = np.array([*numbers[:3], low[self._actions], high[self._actions]])
        self._last: Array | None = None

    def screen(self, observations: Array, live: Array, raw: Array | None, step: int) -> None:
        """Break off the rows whose observation cannot be this robot's."""
        if self._last is None:
            rows = np.flatnonzero(live)
            keys = unmatched_keys(raw[rows[0]], self._layout) if raw is not None else ()
            faults = self._screen.faults(observations[rows], None, keys)
        else:
            rows = _leaping(observations, self._last, self._screen.leaps, live)
            faults = self._screen.faults(observations[rows], self._last[rows]) if len(rows) else {}
        for place, cause in faults.items():
            blame([rows[place]], cause, step)
        self._last = observations

    def limit(self, commands: Array, observations: Array, live: Array, step: int) -> None:
        """Bring each position within its lead of the pose, in place."""
        if len(self._actions) and _limit(commands, observations, self._actions, self._columns, self._bounds):
            low, high = self._bounds[3:].astype(np.float32)
            sent = commands[:, self._actions]
            for row, i in np.argwhere(((sent < low) | (sent > high)) & live[:, None]):
                column = self._columns[i]
                name, value = self._layout.observation_names[column], observations[row, column]
                cause = (
                    f"{name} is {value:.4g}, too far outside the limits of its commands, {low[i]:g} to "
                    f"{high[i]:g}, to get inside without a leap. Move it there, or widen the limits."
                )
                blame([row], cause, step)

    def following(self, observations: Array, commands: Array) -> Array:
        """The observations a step later, had each joint gone for its command at its top speed."""
        poses, after = observations[:, self._columns] * self._scales + self._offsets, observations.copy()
        moves = np.clip(commands[:, self._actions] - poses, -self._speeds, self._speeds)
        after[:, self._columns] += moves / self._scales
        return after


def require_own(guard: Guard, layout: Schema, raw: Any) -> None:
    """Refuse an observation that could not start an episode of this robot's."""
    screen = Screen(guard, layout.observation_names)
    for cause in screen.faults(flatten(raw, layout)[None], None, unmatched_keys(raw, layout)).values():
        blame([0], cause)


@compiled
def _leaping(now: Array, before: Array, leaps: Array, live: Array) -> Array:
    """The live rows in which some column leapt to an odd size. In NumPy it adds 7 % to every `agent.act`."""
    rows, count = np.empty(len(now), np.int64), 0
    for row in range(len(now)):
        leapt = False
        for column in range(leaps.shape[1]):
            odd = not leaps[1, column] < abs(now[row, column]) <= leaps[2, column]
            leapt |= odd and abs(now[row, column] - before[row, column]) > leaps[0, column]
        rows[count] = row
        count += leapt and live[row]
    return rows[:count]


@compiled
def _limit(commands: Array, observations: Array, actions: Array, columns: Array, bounds: Array) -> bool:
    """Whether any command had to change. In NumPy it adds 20 % to every `agent.act`."""
    changed = False
    for row in range(len(commands)):
        for i in range(len(actions)):
            pose = observations[row, columns[i]] * bounds[0, i] + bounds[1, i]
            command = commands[row, actions[i]]
            if abs(command - pose) > bounds[2, i]:
                commands[row, actions[i]] = pose + bounds[2, i] * np.sign(command - pose)
                changed = True
    return changed
