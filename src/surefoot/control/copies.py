"""Copies of an environment, stepped as one batch."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from surefoot.base.types import Array
from surefoot.control.observations import observe
from surefoot.episodes.model import Schema


class Stepped(NamedTuple):
    """What one step did to B copies."""

    observations: Array
    rewards: Array
    terminated: Array
    truncated: Array
    succeeded: Array
    reported: bool  # whether any copy said if it had succeeded
    aborted: Array | bool = False


class Copies(Protocol):
    @property
    def raw(self) -> Sequence[Any] | None:
        """The latest observations as the environment gave them, where that is not as flat numbers."""

    def reset(self, seeds: Array) -> Array: ...

    def step(self, commands: Array, live: Array) -> Stepped: ...

    def close(self) -> None: ...


class Vector:
    """A vector environment whose metadata has `seed_per_copy`: `reset` takes a list of seeds."""

    raw = None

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


class Separate:
    """Plain environments, of which only the live ones are stepped."""

    def __init__(self, envs: list[gym.Env[Any, Any]], layout: Schema, lent: bool = False) -> None:
        self._envs, self._layout, self._lent = envs, layout, lent
        self.raw: list[Any] = []
        self._running = False

    def reset(self, seeds: Array) -> Array:
        self._running = True
        self.raw = [
            deepcopy(env.reset(seed=int(seed))[0]) for env, seed in zip(self._envs, seeds, strict=True)
        ]
        self._observations = observe(self.raw, self._layout)
        return self._observations

    def step(self, commands: Array, live: Array) -> Stepped:
        self._observations, self.raw, space = (
            self._observations.copy(),
            self.raw.copy(),
            self._envs[0].action_space,
        )
        rows, rewards, flags, reported = (
            np.flatnonzero(live),
            np.zeros(len(live)),
            np.zeros((4, len(live)), bool),
            False,
        )
        for row in rows:
            command = commands[row].astype(space.dtype).reshape(space.shape or ())
            observation, rewards[row], terminated, truncated, info = self._envs[row].step(command)
            self.raw[row] = deepcopy(observation)  # an environment may reuse its buffer
            flags[:, row] = terminated, truncated, info.get("is_success", False), info.get("is_abort", False)
            reported |= "is_success" in info
        self._observations[rows] = observe([self.raw[row] for row in rows], self._layout)
        self._running = not flags[:, rows].any(axis=0).all()
        return Stepped(self._observations, rewards, flags[0], flags[1], flags[2], reported, flags[3])

    def close(self) -> None:
        """Lent ones stay open, unless an episode broke off: a robot must not run on with its last command."""
        for env in self._envs if self._running or not self._lent else ():
            env.close()
