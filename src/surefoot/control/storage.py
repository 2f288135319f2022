"""An agent's folder: its settings, and a safetensors file for each part."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt
from safetensors.numpy import save_file

from surefoot.base.errors import SurefootError
from surefoot.base.folders import new_folder, open_folder
from surefoot.base.types import Location, Settings, Weights
from surefoot.base.weights import read_weights, restoring
from surefoot.control.agent import Agent
from surefoot.control.guard import Guard
from surefoot.control.playing import Playing
from surefoot.control.trained import guard_from
from surefoot.critics.settings import CriticSettings
from surefoot.encoding.encoder import Encoder
from surefoot.policies.heads import restore_head
from surefoot.policies.proposer import HeadSettings

if TYPE_CHECKING:
    from surefoot.critics.critic import Critic


class AgentSettings(Settings):
    playing: Playing
    fitted_horizon: PositiveInt
    proposer: HeadSettings = Field(discriminator="head")
    encoder: Encoder
    chooser: CriticSettings | None
    forecaster: CriticSettings | None
    guard: Guard | None = None  # version 1 has none


def save(agent: Agent, path: Location, overwrite: bool = False) -> None:
    if agent.foreign and ("<" in (source := agent.foreign.settings.source) or source.startswith("__main__:")):
        raise SurefootError(f"{source} could not be imported again. Put it in a file, and wrap file.py:name.")
    settings = AgentSettings(
        playing=agent.playing,
        fitted_horizon=agent.fitted_horizon,
        proposer=agent.proposer.settings,
        encoder=agent.encoder,
        chooser=agent.chooser.settings if agent.chooser else None,
        forecaster=agent.forecaster.settings if agent.forecaster else None,
        guard=agent.guard,
    )
    with new_folder(path, "agent", settings, overwrite) as folder:
        for name in ("proposer", "chooser", "forecaster"):
            if part := getattr(agent, name):
                save_file(part.weights(), folder / f"{name}.safetensors")


def load(path: Location, device: str = "cpu") -> Agent:
    """Open a saved agent. Its networks are small, so they run on the CPU unless `device` says otherwise."""
    settings = open_folder(path, "agent", AgentSettings)

    def weights(name: str) -> Weights:
        return read_weights(Path(path, f"{name}.safetensors"))

    def critic(role: str) -> "Critic | None":
        if (saved := getattr(settings, role)) is None:
            return None
        from surefoot.critics.critic import Critic

        return Critic.restore(saved, weights(role), device)

    with restoring(path):
        proposer = restore_head(settings.proposer, settings.encoder, weights("proposer"), device)
        critics = critic("chooser"), critic("forecaster")
        agent = Agent(settings.encoder, proposer, settings.playing, settings.fitted_horizon, *critics)
        guard = settings.guard if "guard" in settings.model_fields_set else _first_guard(agent)
        return replace(agent, guard=guard, device=device)


def _first_guard(agent: Agent) -> Guard | None:
    """For an agent of version 1, from what it holds."""
    recorded = agent.foreign.policy.recorded if agent.foreign else None
    return guard_from(recorded, agent.layout) or Guard.of_actions(agent.encoder.actions)
