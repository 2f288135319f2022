"""An agent's folder: its settings, and the files of each part."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, PositiveInt

from surefoot.agents.config import Controller, Playing
from surefoot.agents.guard import Guard
from surefoot.agents.parts import Parts
from surefoot.agents.trained import guard_from
from surefoot.base.folders import kind_of, new_folder, open_folder
from surefoot.base.types import Location, Settings
from surefoot.base.weights import restoring
from surefoot.critics.settings import CriticSettings
from surefoot.episodes.model import GAMES
from surefoot.episodes.store import read_store, write
from surefoot.features.encoder import Encoder
from surefoot.policies.heads import restore_policy
from surefoot.policies.moves import MODEL
from surefoot.policies.policy import HeadSettings, MovesSettings

P = TypeVar("P", bound=Parts)
_DEMONSTRATIONS = "demonstrations"
_ROLES = "chooser", "forecaster"


class AgentSettings(Settings):
    """A critic is given by its settings, or by the folder of a game model."""

    playing: Playing
    fitted_horizon: PositiveInt
    proposer: HeadSettings = Field(discriminator="head")
    encoder: Encoder
    chooser: CriticSettings | Literal["model"] | None
    forecaster: CriticSettings | Literal["forecaster"] | None
    guard: Guard | None = None  # version 1 has none
    history: dict[str, Any] = Field(default_factory=dict)


def save(agent: Parts, path: Location, overwrite: bool = False) -> None:
    critics: dict[str, Any] = dict.fromkeys(_ROLES)

    def settings() -> AgentSettings:
        names = "playing", "fitted_horizon", "encoder", "guard", "history"
        plain = {name: getattr(agent, name) for name in names}
        return AgentSettings(proposer=agent.policy.settings, **plain, **critics)

    with new_folder(path, "agent", settings, overwrite) as folder:
        agent.policy.save_into(folder)
        if agent.demonstrations:
            write(agent.demonstrations, folder / _DEMONSTRATIONS)
        critics |= {
            role: critic.save_into(folder, role) for role in _ROLES if (critic := getattr(agent, role))
        }


def load(kind: type[P], path: Location, device: str) -> P:
    folder, stored = Path(path), kind_of(path)
    if stored == "game model":
        from surefoot.critics.games.model import load_game_model

        return kind.of_game(load_game_model(path, device))
    saved = _game_agent(folder) if stored == "game agent" else open_folder(path, "agent", AgentSettings)
    with restoring(path):
        policy, critics = restore_policy(saved.proposer, saved.encoder, folder, device), {}
        for role in filter(lambda role: getattr(saved, role), _ROLES):
            from surefoot.critics.saved import restore_critic

            own = getattr(policy, MODEL) if getattr(saved, role) == MODEL else None
            critics[role] = own or restore_critic(getattr(saved, role), folder, role, device)
        agent = kind(saved.encoder, policy, saved.playing, saved.fitted_horizon, **critics)  # type: ignore[arg-type]
        guard = saved.guard
        if "guard" not in saved.model_fields_set:  # version 1: from what else it holds
            guard = guard_from(policy.recorded, agent.layout) or Guard.of_actions(agent.encoder.actions)
        shown = read_store(folder / _DEMONSTRATIONS) if (folder / _DEMONSTRATIONS).exists() else None
        return replace(agent, guard=guard, history=saved.history, demonstrations=shown, device=device)


class _Choosing(Settings):
    controller: Controller
    epsilon: float


class _GameAgent(Settings):
    playing: _Choosing
    forecaster: bool


def _game_agent(folder: Path) -> AgentSettings:
    """Version 1 saved a game's agent as a kind of its own."""
    saved = open_folder(folder, "game agent", _GameAgent)
    return AgentSettings(
        playing=Playing.checked(horizon=1, **dict(saved.playing)),
        fitted_horizon=1,
        proposer=MovesSettings(),
        encoder=Encoder.blank(GAMES),
        chooser="model" if saved.playing.controller == "q_greedy" else None,
        forecaster="forecaster" if saved.forecaster else None,
    )
