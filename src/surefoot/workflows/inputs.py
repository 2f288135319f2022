"""Workflows take each input as the object itself, or as the path or id that names it."""

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of
from surefoot.base.types import Location
from surefoot.control.agent import Agent
from surefoot.control.environment import Environment
from surefoot.control.faults import limited
from surefoot.control.guard import Guard
from surefoot.control.storage import load as load_robot_agent
from surefoot.critics.games.dataset import QuestionSet
from surefoot.encoding.encoder import Encoder
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers import Columns, read
from surefoot.policies.foreign.head import as_seen

if TYPE_CHECKING:  # an agent with no network never imports PyTorch
    from surefoot.control.games.agent import GameAgent

AnyData: TypeAlias = Episodes | Location
AnyAgent: TypeAlias = Agent | Location
AnyEnvironment: TypeAlias = Environment | str


def as_episodes(data: AnyData) -> Episodes:
    return data if isinstance(data, Episodes) else read(data)


def read_for_critic(data: AnyData | QuestionSet, columns: Columns | None = None) -> Episodes | QuestionSet:
    """Episodes in any format, or a question dataset."""
    if isinstance(data, Episodes | QuestionSet):
        return data
    return QuestionSet.read(data) if kind_of(data) == "questions" else read(data, columns)


def load(path: Location, device: str = "cpu") -> "Agent | GameAgent":
    """Open a saved agent, or a game model as one. It runs on the CPU unless `device` says otherwise."""
    if not plays_games(path):
        return load_robot_agent(path, device)
    from surefoot.control.games.agent import load_game_agent

    return load_game_agent(path, device)


def plays_games(path: Location) -> bool:
    return kind_of(path) in ("game model", "game agent")


def as_agent(agent: AnyAgent, device: str = "cpu") -> Agent:
    """A robot's agent."""
    if isinstance(agent, Agent):
        return agent
    if not isinstance(agent, str | PathLike) or plays_games(agent):
        raise SurefootError(
            f"{agent} is not a robot's agent. A game model plays with `rollout --cases FILE`."
        )
    return load_robot_agent(agent, device)


def ready_for(agent: AnyAgent, env: Environment, device: str = "cpu", **playing: Any) -> Agent:
    """The agent as it is to play here, with these changes."""
    agent = as_agent(agent, device)
    with limited("the policy", env.timeout, calls=2):
        agent = agent.meeting(env.example, env.layout())
    agent = agent.but(**playing)
    if not env.hardware and agent.guard:  # a mistake that every episode would share stops the run at once
        env.layout(agent.layout)
        agent.screen(env.example_for(agent.layout))
    if env.hardware and agent.playing.spread and not agent.playing.spread_on_hardware:
        raise SurefootError(
            f"This agent varies its chunks at random, and {env.id} is hardware. To allow that, give "
            f"--spread {agent.playing.spread:g}."
        )
    return agent


def shown(agent: Agent, episodes: Episodes) -> Agent:
    """The agent, having learnt from these episodes whatever was not known of its foreign policy."""
    if agent.foreign and agent.encoder.is_blank:
        encoder = Encoder.fit(episodes, agent.foreign.settings.preset)
        guard = agent.guard or Guard.of(episodes, encoder.actions)
        agent = replace(agent, encoder=encoder, guard=guard).meeting(next(as_seen(episodes, episodes[0])))
    episodes.schema.require_sizes_of(agent.layout, episodes.source, "the agent")
    return agent


def as_environment(env: AnyEnvironment) -> Environment:
    return env if isinstance(env, Environment) else Environment(env)
