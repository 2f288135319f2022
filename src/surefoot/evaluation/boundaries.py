"""What happens to the commands where one chunk gives way to the next."""

from dataclasses import dataclass

import numpy as np

from surefoot.episodes.model import Episodes
from surefoot.features.actions import Actions

_SWERVE = 0.8  # of the usual speed


@dataclass(frozen=True)
class Boundaries:
    """Changes of the command from one step to the next, in the actions' units."""

    jump: float | None  # the mean, at a decision
    within: float | None  # the mean, at any other step
    swerves: float  # an episode: decisions that turn it sharply, as a change of route does

    @classmethod
    def of(cls, played: Episodes, actions: Actions) -> "Boundaries":
        decided, firsts = np.zeros(played.frames, bool), np.cumsum(played.lengths) - played.lengths
        for first, episode in zip(firsts, played, strict=True):
            decided[first + (episode.decisions.steps if episode.decisions else 0)] = True
        changes = np.diff(played.actions, axis=0, prepend=played.actions[:1])
        sizes = np.linalg.norm(changes, axis=1)
        jump, within = (sizes[where & (played.steps > 0)] for where in (decided, ~decided))

        positions = actions.kind == "positions"
        velocities = changes if positions else played.actions
        usable = played.steps > positions
        usual = np.linalg.norm(velocities[usable], axis=1).sum() / max(usable.sum(), 1)
        turns = np.linalg.norm(velocities - np.roll(velocities, 1, axis=0), axis=1)
        return cls(
            jump=float(jump.mean()) if len(jump) else None,
            within=float(within.mean()) if len(within) else None,
            swerves=np.count_nonzero(decided & usable & (turns > _SWERVE * usual)) / len(played),
        )
