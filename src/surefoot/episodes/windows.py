"""Chunks cut from episodes. A chunk never crosses its episode's end.

episode    a0  a1  a2  a3
chunk at 2         a2  a3  a3  a3      the last action is repeated...
mask               1   1   0   0       ...and masked
"""

from dataclasses import dataclass

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episodes


@dataclass(frozen=True)
class Plans:
    """Each frame's plan: its teacher's if one was stored, and otherwise the actions that followed."""

    commands: Array  # (M, A), shared between overlapping plans
    starts: Array  # (frames,) the row of `commands` where each plan starts
    lengths: Array  # (frames,) the rows that belong to it

    @classmethod
    def of(cls, episodes: Episodes) -> "Plans":
        commands, starts, lengths, rows = [], [], [], 0
        for episode in episodes:
            frames = np.arange(len(episode))
            if episode.plans is None:
                commands.append(episode.actions)
                starts.append(rows + frames)
                lengths.append(len(episode) - frames)
            else:
                commands.append(np.concatenate(episode.plans))
                starts.append(rows + frames * episode.plans.shape[1])
                lengths.append(np.full(len(episode), episode.plans.shape[1]))
            rows += len(commands[-1])
        return cls(
            np.concatenate(commands, dtype=np.float32), np.concatenate(starts), np.concatenate(lengths)
        )

    def chunks(self, frames: Array, length: int) -> tuple[Array, Array]:
        """The (n, length, A) chunks at these frames, and the (n, length) mask of their real steps."""
        steps, real = np.arange(length), self.lengths[frames, None]
        return self.commands[self.starts[frames, None] + np.minimum(steps, real - 1)], steps < real
