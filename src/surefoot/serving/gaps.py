"""What happened between two requests, worked out from their observations and the commands sent.

step           t     t+1    …    t+H−1     t+H
observation  before   ?     …   previous  after          the client shows only the two ends
command        u0     u1    …    u(H−1)
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from surefoot.agents.observations import flatten, images_of
from surefoot.base.types import Array
from surefoot.episodes.model import Schema
from surefoot.features.encoder import Encoder
from surefoot.features.features import wrap

_SHARES, _MOMENTA = np.mgrid[1:0.05:20j, 0:0.6:13j].reshape(2, -1, 1)  # the responses that a `Follower` tries
# How far a pose may stray within an episode: in route units, and as a share of its travel. Rates drift.
_SLACK = {"positions": (0.15, 0.0), "rates": (0.25, 0.25)}


class Gap(NamedTuple):
    before: Array  # (O,)
    commands: Array  # (H, A)
    after: Array  # (O,)


def jumped(encoder: Encoder, gap: Gap) -> bool:
    """Whether the pose lies well outside the box that the commands span, as it does after a reset.

    A pose that lags or is blocked stays inside. False where the observation does not show the pose.
    """
    actions = encoder.actions
    if (travelled := actions.travelled(gap.before[None], gap.after[None])) is None:
        return False
    path = actions.observed_part(actions.travel(gap.before[None], gap.commands[None])[0])
    low, high = path.min(axis=0, initial=0), path.max(axis=0, initial=0)
    strayed = np.linalg.norm((travelled - np.clip(travelled, low, high)) * actions.route_units)
    slack, share = _SLACK[actions.kind]
    return bool(strayed > slack + share * np.linalg.norm((high - low) * actions.route_units))


class Follower:
    """Learns how quickly one robot follows its commands, and so where it was a step ago.

    move[t] = momentum · move[t−1] + share · (target[t] − pose[t])        as best fits all the gaps so far
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._errors = encoder, np.zeros(len(_SHARES))
        self._moves = np.zeros((len(_SHARES), len(encoder.actions.pose_columns)))

    def rest(self) -> None:
        """An episode starts from standing still. What was learnt of the robot is kept."""
        self._moves[:] = 0

    def previous(self, gap: Gap) -> Array:
        """(O,) the observation one step before `gap.after`. What no command explains moved evenly."""
        actions, angles, steps = self._encoder.actions, list(self._encoder.angles), len(gap.commands)
        if steps == 1:
            return gap.before
        change = gap.after - gap.before
        change[angles] = wrap(change[angles])
        last_step = change / steps
        if columns := list(actions.pose_columns):
            targets = actions.moves(actions.travel(gap.before[None], gap.commands[None])[0])
            poses = np.zeros_like(self._moves)
            for target in targets:
                self._moves = _MOMENTA * self._moves + _SHARES * (target - poses)
                poses += self._moves
            unexplained = change[columns] - poses
            self._errors += np.square(unexplained).sum(axis=1)
            self._moves += unexplained / steps
            last_step[columns] = self._moves[self._errors.argmin()]
        return np.asarray(gap.after - last_step)


def with_numbers(observation: Any, numbers: Array, layout: Schema) -> Any:
    """A copy of a raw observation that flattens to these numbers. Its images, and all else, are kept."""
    values = np.empty(0)

    def numbered(part: Any) -> Array:
        nonlocal values
        start, values = len(values), np.append(values, np.asarray(part, float))
        return np.arange(start, len(values), dtype=float).reshape(np.shape(part))

    places = _each_number(observation, numbered)
    order = flatten(places, layout).astype(int)
    values[order] = numbers[: len(order)]
    return _each_number(places, lambda part: values[part.astype(int)].astype(np.float32))


def _each_number(observation: Any, change: Callable[[Any], Array]) -> Any:
    if isinstance(observation, Mapping):
        return {key: _each_number(value, change) for key, value in observation.items()}
    return observation if isinstance(observation, str) or images_of(observation) else change(observation)
