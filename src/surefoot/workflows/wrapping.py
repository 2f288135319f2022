"""An agent from a policy that was made elsewhere."""

from collections.abc import Callable
from typing import Any

from surefoot.base.trust import trust
from surefoot.base.types import Location
from surefoot.control.agent import Agent
from surefoot.control.playing import Playing
from surefoot.encoding.encoder import Encoder
from surefoot.encoding.preset import Preset
from surefoot.policies.foreign.function import FunctionPolicy, name_of
from surefoot.policies.foreign.head import ForeignHead
from surefoot.policies.foreign.sources import open_policy, settle
from surefoot.policies.proposer import ForeignSettings
from surefoot.tasks.presets import find_preset
from surefoot.workflows.inputs import AnyData, as_episodes, shown

_USUAL_HORIZON = 8


def wrap(
    source: Location | Callable[..., Any],
    *,
    task: str | None = None,
    data: AnyData | None = None,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    device: str = "cpu",
) -> Agent:
    """An agent that plays a callable, a LeRobot checkpoint or an openpi server, and never changes it.

    Given its demonstrations as `data`, it knows what the actions mean, and its critics see the cameras.
    """
    known = find_preset(preset).but(horizon=horizon)
    name = name_of(source) if callable(source) else settle(str(source))
    policy = FunctionPolicy(name, task, source) if callable(source) else open_policy(name, task, device)
    head = ForeignHead(ForeignSettings(source=name, task=task, preset=known), policy)
    head.weights()  # a source that cannot be opened fails now
    steps = known.horizon or getattr(policy, "usual_horizon", _USUAL_HORIZON)
    agent = Agent(Encoder.blank(), head, Playing(horizon=steps), steps)
    trust(name)
    return agent if data is None else shown(agent, as_episodes(data))
