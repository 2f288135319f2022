"""What a recording holds, and how it was understood."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surefoot.encoding.actions import ActionKind
from surefoot.encoding.encoder import Encoder
from surefoot.encoding.preset import Preset
from surefoot.workflows.inputs import AnyData, as_episodes


@dataclass(frozen=True)
class Inspection:
    format: str
    episodes: int
    frames: int
    observation_dim: int
    action_dim: int
    successes: int
    outcomes: dict[str, int]
    faults: int  # of the aborts, those that an environment or policy broke off
    lengths: tuple[int, int, int]  # the shortest, median and longest episode
    fps: float | None
    observation_names: tuple[str, ...]
    action_names: tuple[str, ...]
    actions: ActionKind | Literal["moves"]
    actions_reason: str
    policies: tuple[str, ...]  # the identity of each agent that played
    notes: tuple[str, ...]


def inspect(data: AnyData) -> Inspection:
    """Count a recording's episodes and outcomes, and say what its actions mean."""
    episodes = as_episodes(data)
    schema = episodes.schema
    actions = None if episodes.are_games else Encoder.fit(episodes.without_faults(), Preset()).actions
    faults = [episode.fault for episode in episodes if episode.fault]
    broken = (
        [f"{len(faults)} episode(s) broke off, and count as aborts. The first: {faults[0]}"] if faults else []
    )
    shortest, median, longest = np.quantile(episodes.lengths, [0, 0.5, 1], method="lower").tolist()
    return Inspection(
        format=episodes.format,
        episodes=len(episodes),
        frames=episodes.frames,
        observation_dim=schema.observation_dim,
        action_dim=schema.action_dim,
        successes=int(episodes.succeeded.sum()),
        outcomes=dict(Counter(episode.outcome.value for episode in episodes)),
        faults=len(faults),
        lengths=(shortest, median, longest),
        fps=schema.fps,
        observation_names=schema.observation_names,
        action_names=schema.action_names,
        actions=actions.kind if actions else "moves",
        actions_reason=actions.reason if actions else "each is the index of a move that a game offered",
        policies=tuple(dict.fromkeys(episode.policy for episode in episodes if episode.policy)),
        notes=(*episodes.notes, *broken),
    )
