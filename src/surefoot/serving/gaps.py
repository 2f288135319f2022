"""What happened between two requests, worked out from their observations and the commands sent.

step           t     t+1    …    t+H−1     t+H
observation  before   ?     …   previous  after          the client shows only the two ends
command        u0     u1    …    u(H−1)
"""

from typing import NamedTuple

import numpy as np

from surefoot.base.types import Array
from surefoot.encoding.encoder import Encoder
from surefoot.encoding.features import wrap

_SHARES = np.linspace(1, 0.05, 20)  # of the way to its target that a pose may go in one step
# How far the pose may stray from its commands within an episode: route units, and a share of the travel.
_SLACK, _SLACK_SHARE = 0.25, 0.25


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
    return bool(strayed > _SLACK + _SLACK_SHARE * np.linalg.norm((high - low) * actions.route_units))


class Follower:
    """Learns how quickly one robot follows its commands, and so where it was a step ago.

    pose[t+1] = pose[t] + share · (target[t] − pose[t])        by the share that best fits all gaps so far
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._errors = encoder, np.zeros(len(_SHARES))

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
            poses, moves = np.zeros((2, len(_SHARES), len(columns)))
            for target in targets:
                moves = _SHARES[:, None] * (target - poses)
                poses = poses + moves
            self._errors += np.square(change[columns] - poses).sum(axis=1)
            best = self._errors.argmin()
            last_step[columns] += moves[best] - poses[best] / steps
        return np.asarray(gap.after - last_step)
