"""Joining an agent to a robot that names its joints, and may list them in another order than the recordings.

An environment names them in its metadata: `action_names` is a list, and `observation_names` a list, or one
for each key of a dictionary.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.agents.observations import feature_name
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Schema
from surefoot.episodes.names import are_named, bare, joint, listed


@dataclass(frozen=True)
class Wiring:
    """The place on the robot of each recorded column."""

    observed: dict[str, list[int]]  # by key, or by "" for an array
    acted: list[int]

    @classmethod
    def between(cls, metadata: Mapping[str, Any], recorded: Schema, robot: str) -> "Wiring | None":
        """None where the two agree, or where either has no names."""
        own, actions = observed_names(metadata), metadata.get("action_names") or ()
        acted = _places(actions, recorded.action_names, robot)
        if acted and len(acted) < len(actions):
            spare = [name for i, name in enumerate(actions) if i not in acted]
            raise SurefootError(
                f"{robot} also commands {listed(spare)}, which the agent's recordings do not."
            )
        observed = {}
        for key, names in own.items():
            feature = [name for name in recorded.number_names if bare(name).startswith(f"{bare(key)}[")]
            wanted = feature or (recorded.number_names if len(own) == 1 else ())
            if places := _places(names, wanted, robot):
                observed[key] = places
        observed = {key: places for key, places in observed.items() if places != [*range(len(own[key]))]}
        acted = acted if acted != [*range(len(actions))] else []
        return cls(observed, acted) if observed or acted else None

    def observation(self, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return np.asarray(given)[self.observed[""]] if self.observed else given
        return {**given, **{key: np.asarray(given[key])[places] for key, places in self.observed.items()}}

    def ordered(self, by_action: Array) -> Array:
        """From the robot's order to the recorded one."""
        return by_action[self.acted] if self.acted else by_action

    def command(self, recorded: Array) -> Array:
        """From the recorded order to the robot's."""
        return recorded[np.argsort(self.acted)] if self.acted else recorded


def observed_names(metadata: Mapping[str, Any]) -> Mapping[str, Sequence[str]]:
    names = metadata.get("observation_names") or {}
    return names if isinstance(names, Mapping) else {"": names}


def labelled(layout: Schema, labels: Mapping[str, Sequence[str]]) -> Schema:
    """With `feature[label]` in place of `feature[i]`, for the keys that have labels and for "action"."""
    features = {key if key == "action" else feature_name(key): own for key, own in labels.items()}
    named = {f"{key}[{i}]": f"{key}[{label}]" for key, own in features.items() for i, label in enumerate(own)}
    return layout.but(
        observation_names=[named.get(name, name) for name in layout.observation_names],
        action_names=[named.get(name, name) for name in layout.action_names],
    )


def _places(own: Sequence[str], wanted: Sequence[str], robot: str) -> list[int]:
    """Where each wanted name is among the robot's own. Empty if names cannot tell."""
    joints = [joint(name) for name in own]
    missing = [name for name in wanted if joint(name) not in joints]
    if len(missing) == len(wanted) and not (are_named(own) and are_named(wanted)):
        return []
    if missing:
        raise SurefootError(
            f"The agent's recordings have {listed(missing)}, which {robot} lacks: it has {listed(own)}. "
            "Use the robot that was recorded, or give its joints the same names."
        )
    return [joints.index(joint(name)) for name in wanted]
