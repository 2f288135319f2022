"""Any Gymnasium environment, as a batch of copies that each follow their own seed."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.control.observations import flatten, observation_names
from surefoot.episodes.model import Episode, Schema
from surefoot.episodes.origins import Origin

_BATCH, _VECTOR_BATCH = 25, 500


class Stepped(NamedTuple):
    """What one step did to B copies."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    succeeded: Array
    reported: bool  # whether any copy said if it had succeeded


class Copies(Protocol):
    def reset(self, seeds: Array) -> Array: ...

    def step(self, commands: Array, live: Array) -> Stepped: ...

    def close(self) -> None: ...


class Environment:
    """A Gymnasium id (`module:Id` included) with its arguments, checked by making one copy.

    Its own step limit is the deadline, unless `deadline` gives one.
    """

    def __init__(
        self, id: str, arguments: Mapping[str, Any] | None = None, deadline: int | None = None
    ) -> None:
        self.id, self.arguments = id, dict(arguments or {})
        if deadline is not None and deadline < 1:
            raise SurefootError(f"A deadline must be at least 1 step (got {deadline}).")
        try:
            env = gym.make(id, max_episode_steps=deadline, disable_env_checker=True, **self.arguments)
        except (gym.error.Error, ImportError, TypeError, ValueError) as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise SurefootError(f"Cannot make the environment {id}: {cause}") from error
        with env:
            self._example, space, self.metadata = env.reset(seed=0)[0], env.action_space, env.metadata
            self.unwrapped, spec = env.unwrapped, env.spec
        if not isinstance(space, gym.spaces.Box):
            raise SurefootError(
                f"{id} has the action space {space}, and chunks need a Box of numbers. For a game, make "
                "cases with `surefoot cases --env`, and give --cases in place of --env."
            )
        if spec is None or spec.max_episode_steps is None:
            raise SurefootError(f"{id} has no step limit. Give one with --deadline STEPS.")
        self.deadline: int = spec.max_episode_steps
        self.limits = np.c_[space.low.ravel(), space.high.ravel()].astype(np.float32)
        self.vectorised = bool(spec.vector_entry_point and self.metadata.get("seed_per_copy"))
        self.batch = _VECTOR_BATCH if self.vectorised else _BATCH
        # The entry point adds its own wrappers again, and Gymnasium cannot match two that hold a lambda.
        self._spec = replace(spec, additional_wrappers=gym.spec(spec.id).additional_wrappers)
        self._origin = _origin(id, self.arguments)

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own copies, and the one made here may hold what cannot be sent."""
        return self.__dict__ | {"unwrapped": None}

    def layout(self, recorded: Schema | None = None) -> Schema:
        """What its episodes hold, in the order and with the names of `recorded` if that is given."""
        own = Schema(
            observation_names=observation_names(self._example),
            action_names=tuple(f"action[{i}]" for i in range(len(self.limits))),
            fps=self.metadata.get("render_fps"),
            action_limits=np.nan_to_num(self.limits).tolist(),
        )
        if recorded is None:
            return own
        if len(flatten(self._example, recorded.observation_names)) == recorded.observation_dim:
            own = own.but(observation_names=recorded.observation_names)
        recorded.require_sizes_of(own, "the agent", self.id)
        return own.but(action_names=recorded.action_names, fps=recorded.fps)

    def blocks(self, seeds: Array) -> list[tuple["Environment", Array]]:
        """The seeds, cut the same way for any number of workers."""
        return [(self, block) for block in np.split(seeds, range(self.batch, len(seeds), self.batch))]

    def copies(self, count: int, names: tuple[str, ...]) -> Copies:
        if self.vectorised:
            return _Vector(gym.make_vec(self._spec, count, "vector_entry_point"))
        return _Separate([gym.make(self._spec) for _ in range(count)], names)

    def finish(self, episode: Episode) -> Episode:
        return replace(episode, origin=self._origin)


def _origin(env: str, arguments: dict[str, Any]) -> Origin | None:
    """None where an argument is an object that JSON cannot hold, so that the episode cannot be replayed."""
    try:
        return Origin(env=env, arguments=json.loads(json.dumps(arguments, allow_nan=False, default=_listed)))
    except (AttributeError, TypeError, ValueError):
        return None


def _listed(array: Array) -> Any:
    return array.tolist()


class _Vector:
    """A vector environment whose metadata has `seed_per_copy`: `reset` takes a list of seeds."""

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        self._envs, self.close = envs, envs.close

    def reset(self, seeds: Array) -> Array:
        return np.array(self._envs.reset(seed=seeds.tolist())[0], np.float32)

    def step(self, commands: Array, live: Array) -> Stepped:
        observations, rewards, terminated, truncated, info = self._envs.step(commands)
        succeeded = info.get("is_success", np.zeros_like(live))
        return Stepped(
            np.array(observations, np.float32),
            rewards,
            terminated,
            truncated,
            succeeded,
            "is_success" in info,
        )


class _Separate:
    """Plain environments, of which only the live ones are stepped."""

    def __init__(self, envs: list[gym.Env[Any, Any]], names: tuple[str, ...]) -> None:
        self._envs, self._names = envs, names

    def reset(self, seeds: Array) -> Array:
        starts = [env.reset(seed=int(seed))[0] for env, seed in zip(self._envs, seeds, strict=True)]
        self._observations = np.array([flatten(start, self._names) for start in starts])
        return self._observations

    def step(self, commands: Array, live: Array) -> Stepped:
        self._observations, space = self._observations.copy(), self._envs[0].action_space
        rewards, flags, reported = np.zeros(len(live)), np.zeros((len(live), 3), bool), False
        for row in np.flatnonzero(live):
            command = commands[row].astype(space.dtype).reshape(space.shape or ())
            observation, rewards[row], terminated, truncated, info = self._envs[row].step(command)
            self._observations[row] = flatten(observation, self._names)
            flags[row] = terminated, truncated, info.get("is_success", False)
            reported |= "is_success" in info
        return Stepped(self._observations, rewards, flags[:, 0], flags[:, 1], flags[:, 2], reported)

    def close(self) -> None:
        for env in self._envs:
            env.close()
