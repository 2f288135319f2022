"""Workflows take each input as the object itself, or as the path or id that names it."""

from typing import TypeAlias

from surefoot.base.types import Location
from surefoot.control.agent import Agent
from surefoot.control.environment import Environment
from surefoot.control.storage import load
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers import read

AnyData: TypeAlias = Episodes | Location
AnyAgent: TypeAlias = Agent | Location
AnyEnvironment: TypeAlias = Environment | str


def as_episodes(data: AnyData) -> Episodes:
    return data if isinstance(data, Episodes) else read(data)


def as_agent(agent: AnyAgent) -> Agent:
    return agent if isinstance(agent, Agent) else load(agent)


def as_environment(env: AnyEnvironment) -> Environment:
    return env if isinstance(env, Environment) else Environment(env)
