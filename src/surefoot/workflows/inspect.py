"""What a recording holds, and how it was understood."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from surefoot.episodes.model import Episodes
from surefoot.episodes.readers import Columns, read
from surefoot.features.actions import ActionKind
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.features.scene import find_scene
from surefoot.rollouts.inputs import AnyData

Meaning: TypeAlias = ActionKind | Literal["moves", "unknown"]


@dataclass(frozen=True)
class Inspection:
    format: str
    episodes: int
    frames: int
    observation_dim: int
    action_dim: int
    successes: int
    outcomes: dict[str, int]
    rescued: int  # of the failures, those in which a person took over
    faults: int  # of the aborts, those that an environment or policy broke off
    lengths: tuple[int, int, int]  # the shortest, median and longest episode
    fps: float | None
    observation_names: tuple[str, ...]
    action_names: tuple[str, ...]
    actions: Meaning
    actions_reason: str
    action_roles: tuple[str, ...]  # of each: position, rate or gripper
    scene: dict[str, list[str]]  # the columns of its hand, objects, goals and so on
    policies: tuple[str, ...]  # the identity of each agent that played
    notes: tuple[str, ...]


def inspect(data: AnyData, columns: Columns | None = None) -> Inspection:
    """Count a recording's episodes and outcomes, and say what its actions mean.

    Embedding is slow, so of a path's cameras, only those that `columns` names are embedded.
    """
    episodes = data if isinstance(data, Episodes) else read(data, columns, embed=False)
    schema = episodes.schema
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
        rescued=sum(episode.rescue is not None for episode in episodes),
        faults=len(faults),
        lengths=(shortest, median, longest),
        fps=schema.fps,
        observation_names=schema.observation_names,
        action_names=schema.action_names,
        **_meaning(episodes),
        policies=tuple(dict.fromkeys(episode.policy for episode in episodes if episode.policy)),
        notes=(*episodes.notes, *broken),
    )


def _meaning(episodes: Episodes) -> dict[str, Any]:
    def found(kind: Meaning, reason: str, roles: tuple[str, ...] = (), **scene: list[str]) -> dict[str, Any]:
        return {"actions": kind, "actions_reason": reason, "action_roles": roles, "scene": scene}

    if episodes.are_games:
        return found("moves", "each is the index of a move that a game offered")
    if not episodes.schema.observation_dim:
        return found("unknown", "only cameras observe them, and --camera all embeds those")
    shown = episodes.holding(episode.as_demonstration() for episode in episodes.without_faults())
    actions = Encoder.fit(shown, Preset(), relate=False).actions
    scene = find_scene(shown, actions).described(shown.schema.observation_names)
    return found(actions.kind, actions.reason, actions.roles, **scene)
