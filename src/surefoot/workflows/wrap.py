"""An agent from a policy that was made elsewhere."""

from collections.abc import Callable, Mapping
from typing import Any

from surefoot.agents.agent import Agent
from surefoot.agents.config import Playing
from surefoot.base.errors import SurefootError
from surefoot.base.importing import name_of
from surefoot.base.trust import trust
from surefoot.base.types import Location
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.policies.policy import WrappedSettings
from surefoot.policies.wrapped.function import FunctionPolicy
from surefoot.policies.wrapped.head import WrappedPolicy
from surefoot.policies.wrapped.keys import key_map
from surefoot.policies.wrapped.sources import is_server, open_policy, settle
from surefoot.rollouts.inputs import AnyData, as_episodes, shown
from surefoot.tasks.presets import find_preset

_USUAL_HORIZON = 8


def wrap(
    source: Location | Callable[..., Any],
    *,
    task: str | None = None,
    keys: Mapping[str, str] | None = None,
    data: AnyData | None = None,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    device: str = "cpu",
) -> Agent:
    """An agent that plays a callable, a LeRobot checkpoint or an openpi server, and never changes it.

    Given its demonstrations as `data`, it knows what the actions mean, and its critics see the cameras.
    `keys` gives each key that a server wants, with its source in the observation.
    """
    known = find_preset(preset).but(horizon=horizon)
    name = name_of(source) if callable(source) else settle(str(source))
    if (pairs := key_map(keys)) and not is_server(name):
        raise SurefootError(f"--key is for an openpi server, and {name} is not one. Leave it out.")
    policy = (
        FunctionPolicy(name, task, source) if callable(source) else open_policy(name, task, device, pairs)
    )
    head = WrappedPolicy(WrappedSettings(source=name, task=task, key_map=pairs, preset=known), policy)
    head.weights()  # a source that cannot be opened fails now
    steps = known.horizon or getattr(policy, "usual_horizon", _USUAL_HORIZON)
    ensembled = None if known.horizon else getattr(policy, "ensembled", None)
    playing = Playing(executor="ensemble", horizon=ensembled) if ensembled else Playing(horizon=steps)
    agent = Agent(Encoder.blank(), head, playing, steps)
    trust(name)
    return agent if data is None else shown(agent, as_episodes(data))
