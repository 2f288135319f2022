"""Putting to use what a wrapped checkpoint knows of its training data: its names, rate and statistics."""

import numpy as np

from surefoot.agents.guard import Guard
from surefoot.agents.matching import places
from surefoot.base.errors import SurefootError
from surefoot.episodes.model import Schema
from surefoot.episodes.names import bare, joint
from surefoot.policies.wrapped.source import Recorded

_NEEDED = {"min", "max", "mean", "std"}


def as_trained(layout: Schema, recorded: Recorded | None) -> Schema:
    """A robot's layout, with the names and the rate that the policy learnt with."""
    if recorded is None:
        return layout
    names, actions = list(layout.observation_names), layout.action_names
    for feature, labels in recorded.names.items():
        named = [f"{feature}[{label}]" for label in labels]
        own = [i for i, name in enumerate(names) if bare(name).startswith(f"{bare(feature)}[")]
        if feature == "action":
            actions = tuple(named)
        elif own:
            names[own[0] : own[-1] + 1] = named
    return layout.but(observation_names=names, action_names=actions, fps=recorded.fps)


def guard_from(recorded: Recorded | None, layout: Schema) -> Guard | None:
    """From the saved statistics of the numeric inputs. None if there are none, or the layout lacks them."""
    known = {
        name: each for name, each in (recorded.statistics if recorded else {}).items() if name != "action"
    }
    if not (recorded and known and all(each.keys() >= _NEEDED for each in known.values())):
        return None
    labels = {name: recorded.names.get(name) or range(len(each["mean"])) for name, each in known.items()}
    wanted = tuple(f"{feature}[{label}]" for feature, own in labels.items() for label in own)
    features = [name.rpartition("[")[0] for name in layout.number_names]
    keys = sorted(set(features))
    try:
        order = places(tuple((key, features.count(key)) for key in keys), wanted)
    except SurefootError:  # the policy has its own word for what is missing
        return None
    columns = np.argsort(features, kind="stable")
    columns = columns if order is None else columns[order]
    if len(columns) != len(wanted):
        return None
    observed = {kind: np.concatenate([each[kind] for each in known.values()]) for kind in _NEEDED}
    acted = recorded.statistics.get("action", {})
    state = [i for i, name in enumerate(wanted) if name.startswith("observation.state[")]
    joints = {joint(layout.number_names[columns[i]]): i for i in state}
    pairs = {i: joints[joint(name)] for i, name in enumerate(layout.action_names) if joint(name) in joints}
    if len(pairs) < 2:  # LeRobot's robots list the joints that they command first, in the same order
        pairs = dict(zip(range(layout.action_dim), state, strict=False))
    pairs = {i: place for i, place in pairs.items() if ".vel" not in layout.action_names[i]}
    return Guard.of_summary(columns, observed, acted if acted.keys() >= _NEEDED else None, pairs)
