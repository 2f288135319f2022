"""Public functions take each input as the object itself, or as the path or id that names it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from surefoot.agents.agent import Agent, load
from surefoot.agents.faults import limited
from surefoot.agents.guard import Guard
from surefoot.agents.watch import require_own
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.importing import adopt, find
from surefoot.base.types import Location
from surefoot.episodes.frames import Cameras, cameras_of
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers import read
from surefoot.features.encoder import Encoder
from surefoot.policies.wrapped.head import as_seen
from surefoot.rollouts.environment import Environment
from surefoot.rollouts.games import AnyCases, Cohort, as_cases

AnyData: TypeAlias = Episodes | Location
AnyAgent: TypeAlias = Agent | Location
AnyEnvironment: TypeAlias = Environment | str


def as_episodes(data: AnyData, embed: bool = True) -> Episodes:
    return data if isinstance(data, Episodes) else read(data, embed=embed)


def own_cameras(model: str | type | None) -> Cameras:
    """Those that a user's class declares. It then has an encoder of its own, and needs no embeddings."""
    return cameras_of(find(adopt(model)) if isinstance(model, str) and ":" in model else model)


def as_agent(agent: AnyAgent, device: str = "cpu") -> Agent:
    return agent if isinstance(agent, Agent) else load(agent, device)


def as_environment(
    env: AnyEnvironment | None,
    cases: AnyCases | None = None,
    splits: Sequence[str] = (),
    env_batch: int | None = None,
    seed: int = 0,
) -> Environment | Cohort:
    """Where to play: in an environment, or on the cases of some splits."""
    if cases is not None:
        refuse("does not go with --cases", env=env)
        return Cohort(as_cases(cases, splits), seed, env_batch)
    refuse("needs --cases", split=splits or None, env_batch=env_batch)
    if env is None:
        raise SurefootError(
            "Name the environment with --env, such as --env surefoot/Slalom-v0, or give --cases."
        )
    return env if isinstance(env, Environment) else Environment(env)


def ready_for(agent: AnyAgent, env: Environment | Cohort, device: str = "cpu", **playing: Any) -> Agent:
    """The agent as it is to play here, with these changes."""
    agent = as_agent(agent, device)
    if isinstance(env, Cohort) or env.is_game:
        env.layout(agent.layout)
        return agent.but(**playing)
    if agent.cameras and not agent.layout.observation_names:
        raise SurefootError(
            "This agent observes nothing but pixels, which rollouts do not keep. Play it with agent.act() "
            "or `serve`, or fit it to recordings that also hold the robot's pose."
        )
    with limited("the policy", env.timeout, calls=2):
        agent = agent.meeting(env.example, env.layout())
    env.layout(agent.layout)
    agent = agent.but(**playing)
    if agent.guard and not env.hardware:  # a mistake that every episode would share stops the run at once
        require_own(agent.guard, agent.layout, env.example_for(agent.layout))
    if env.hardware and agent.playing.spread and not agent.playing.spread_on_hardware:
        raise SurefootError(
            f"This agent varies its chunks at random, and {env.id} is hardware. To allow that, give "
            f"--spread {agent.playing.spread:g}."
        )
    return agent


def shown(agent: Agent, episodes: Episodes) -> Agent:
    """The agent, having learnt from these episodes whatever was not known of its wrapped policy."""
    if agent.encoder.is_blank and not (agent.plays_games or episodes.are_games):
        encoder = Encoder.fit(episodes, agent.policy.preset)
        guard = agent.guard or Guard.of(episodes, encoder.actions)
        agent = replace(agent, encoder=encoder, guard=guard).meeting(next(as_seen(episodes, episodes[0])))
    episodes.schema.require_sizes_of(agent.layout, episodes.source, "the agent")
    return agent
