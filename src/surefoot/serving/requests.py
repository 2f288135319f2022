"""Reading a request: where its observation is, and what else the client chose to say."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from surefoot.agents.agent import Agent
from surefoot.agents.observations import flatten, observation_names
from surefoot.base.errors import SurefootError
from surefoot.base.types import Settings
from surefoot.episodes.names import bare
from surefoot.policies.wrapped.keys import KeyMap, leaves, mapped
from surefoot.serving.stock import Client, restored, translated

OBSERVATION_KEYS = ("observation", "obs", "state", "observation/state", "observation.state")
OPTIONAL_KEYS = ("reset", "seed", "step", "previous")


class Hints(Settings):
    reset: bool | None = None  # whether this is an episode's first request
    seed: int | None = Field(None, ge=0, lt=2**63)  # the episode's, as `Agent.reset` takes it
    step: int | None = Field(None, ge=0, lt=2**31)  # how many commands the episode has played

    @classmethod
    def of(cls, request: Mapping[Any, Any]) -> "Hints":
        return cls.checked(**{name: request.get(name) for name in cls.model_fields})


def check_prompt(request: Mapping[Any, Any], agent: Agent) -> None:
    """A policy that was wrapped with one task would do that one, whatever a client asked of it."""
    task, prompt = agent.policy.task, request.get("prompt")
    if task and isinstance(prompt, str) and prompt.casefold().split() not in ([], task.casefold().split()):
        raise SurefootError(
            f"This agent does the task {task!r:.200}, and the prompt is {prompt!r:.200}. "
            "Send that task or no prompt, or wrap the policy again with another --task."
        )


def observation_in(request: Mapping[Any, Any], agent: Agent, client: Client | None, rename: KeyMap) -> Any:
    """The value under a usual key, or else the request itself as the environment's dictionary."""
    entries = {key: value for key, value in request.items() if key not in (*OPTIONAL_KEYS, "prompt")}
    readings = [entries[key] for key in OBSERVATION_KEYS if key in entries]
    if agent.policy.reads_raw or agent.layout.cameras or agent.cameras:
        # It may read any part, so only a lone key is opened.
        readings = readings if len(entries) == 1 else []
    readings += [entries] if entries else []
    if client or rename:
        readings.insert(0, _renamed(entries, agent, client, rename))
    names, causes = agent.layout.number_names, []
    for reading in readings:
        try:
            if len(flatten(reading, agent.layout)) == len(names) or not agent.layout.observation_names:
                return reading
        except SurefootError as error:
            causes.append(f" {error}")
        except RecursionError:
            continue
    wanted = f"{len(names)} numbers ({', '.join(names):.200})" if names else "an observation"
    got = ", ".join(f"{key!r:.40}{_size(value)}" for key, value in list(entries.items())[:10])
    raise SurefootError(
        f"This agent needs {wanted}: one array under any of the keys {', '.join(OBSERVATION_KEYS)}, "
        f"or the environment's own dictionary. The request has {got or 'no such key'}.{''.join(causes[:1])}"
    )


def _renamed(entries: dict[Any, Any], agent: Agent, client: Client | None, rename: KeyMap) -> Any:
    """A key that the user has mapped takes the place of any other for the same feature."""
    observation = translated(entries, client, agent) if client else entries
    if not (rename and isinstance(observation, Mapping)):
        return observation
    given, sources = mapped(entries, rename), {bare(name) for pair in rename for name in pair}
    if client:
        sizes = agent.policy.cameras or {}
        given = {key: restored(value, sizes.get(key)) for key, value in given.items()}
    return {key: value for key, value in leaves(observation).items() if bare(key) not in sources} | given


def _size(value: Any) -> str:
    try:
        return f" with {len(observation_names(value))} numbers"
    except (SurefootError, RecursionError):
        return " with something other than numbers"
