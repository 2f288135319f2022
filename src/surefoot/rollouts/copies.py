"""Copies of an environment, stepped as one batch."""

import math
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import gymnasium as gym
import numpy as np

from surefoot.agents.faults import blaming
from surefoot.agents.observations import flatten, with_cameras
from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.base.types import Array
from surefoot.episodes.model import Schema
from surefoot.episodes.observations import RAW, STATE, Observation, objects
from surefoot.rollouts.signals import Signals
from surefoot.rollouts.wiring import Wiring

E = TypeVar("E", bound=gym.Env[Any, Any])
FLAGS = 6
_CULPRIT = "the environment"


class Stepped(NamedTuple):
    """What one step did to B copies."""

    observation: Observation
    rewards: Array
    terminated: Array
    truncated: Array
    succeeded: Array | bool
    reported: bool  # whether any copy said if it had succeeded
    aborted: Array | bool = False
    intervened: Array | bool = False  # a person took over

    @classmethod
    def of(cls, observation: Observation, rewards: Array, flags: Array) -> "Stepped":
        """From (B, FLAGS) flags: terminated, truncated, and then those of `Signals.of_one`."""
        terminated, truncated, succeeded, reported, *others = flags.T
        return cls(observation, rewards, terminated, truncated, succeeded, bool(reported.any()), *others)


class Copies(Protocol):
    def reset(self, seeds: Array) -> Observation: ...

    def step(self, commands: Array, live: Array) -> Stepped: ...

    def close(self) -> None: ...


class Vector:
    """A vector environment whose metadata has `seed_per_copy`: `reset` takes a list of seeds.

    If it raises or hangs, nothing tells which copy did, so all that are live break off.
    """

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any], layout: Schema, signals: Signals) -> None:
        self._envs, self.close, self._signals = envs, envs.close, signals
        self._nothing = {STATE: np.zeros((envs.num_envs, layout.observation_dim), np.float32)}

    def reset(self, seeds: Array) -> Observation:
        with blaming(range(len(seeds)), _CULPRIT):
            return {STATE: np.array(self._envs.reset(seed=seeds.tolist())[0], np.float32)}
        return self._nothing

    def step(self, commands: Array, live: Array) -> Stepped:
        with blaming(live.nonzero()[0], _CULPRIT):
            observations, rewards, terminated, truncated, info = self._envs.step(commands)
            said = self._signals.of_many(info, live)
            return Stepped({STATE: np.array(observations, np.float32)}, rewards, terminated, truncated, *said)
        return Stepped(self._nothing, np.zeros(len(live)), live, live, False, False)


class Fleet(Generic[E]):
    """An environment for each row, made when it is first needed. One that breaks is replaced."""

    def __init__(self, make: Callable[[], E], timed: bool = True) -> None:
        self._make, self._calls = make, 1 if timed else math.inf
        self._envs: dict[int, E] = {}

    def each(self, rows: Iterable[int], call: Callable[[int, E], object]) -> list[int]:
        """Call with each row and its environment. Returns the rows that did not break off."""
        done = []
        for row in rows:
            with blaming([row], _CULPRIT, self._calls):
                if row not in self._envs:
                    self._envs[row] = self._make()
                call(row, self._envs[row])
                done.append(row)
                continue
            self._discard(row)
        return done

    def close(self) -> None:
        for row in list(self._envs):
            self._discard(row)

    def _discard(self, row: int) -> None:
        with blaming((), _CULPRIT, self._calls):  # its episode is over, so a failure to close costs nothing
            if row in self._envs:
                self._envs.pop(row).close()


class Separate:
    """Plain environments, of which only the live ones are stepped."""

    def __init__(
        self,
        fleet: Fleet[gym.Env[Any, Any]],
        layout: Schema,
        signals: Signals,
        wiring: Wiring | None,
        device: str,
    ) -> None:
        self._fleet, self._layout, self._signals = fleet, layout, signals
        self._wiring, self._device = wiring, device
        self._sizes = len(layout.number_names), layout.observation_dim
        self._raw: list[Any] = []

    def reset(self, seeds: Array) -> Observation:
        self._raw, self._numbers = [None] * len(seeds), dict[int, Array]()
        return self._observe(self._fleet.each(range(len(seeds)), partial(self._reset, seeds)))

    def step(self, commands: Array, live: Array) -> Stepped:
        rewards, flags = np.zeros(len(live)), np.zeros((len(live), FLAGS), bool)

        def step(row: int, env: gym.Env[Any, Any]) -> None:
            command = self._wiring.command(commands[row]) if self._wiring else commands[row]
            command = command.astype(env.action_space.dtype).reshape(env.action_space.shape or ())
            observation, rewards[row], terminated, truncated, info = env.step(command)
            flags[row] = terminated, truncated, *self._signals.of_one(info)
            self._keep(row, observation)

        observations = self._observe(self._fleet.each(live.nonzero()[0].tolist(), step))
        return Stepped.of(observations, rewards, flags)

    def close(self) -> None:
        self._fleet.close()

    def _reset(self, seeds: Array, row: int, env: gym.Env[Any, Any]) -> None:
        self._keep(row, env.reset(seed=int(seeds[row]))[0])

    def _keep(self, row: int, observation: Any) -> None:
        observation = self._wiring.observation(observation) if self._wiring else observation
        # An environment may reuse its buffer.
        self._raw[row] = observation.copy() if isinstance(observation, np.ndarray) else deepcopy(observation)
        self._numbers[row] = numbers = flatten(observation, self._layout)
        if len(numbers) not in self._sizes:
            raise SurefootError(f"Its observation has {len(numbers)} numbers, not {self._sizes[0]}.")

    def _observe(self, rows: list[int]) -> Observation:
        observations = np.zeros((len(self._raw), self._layout.observation_dim), np.float32)
        if rows:
            numbers, raw = np.array([self._numbers[row] for row in rows]), [self._raw[row] for row in rows]
            observations[rows] = with_cameras(numbers, raw, self._layout, self._device)
        return {STATE: observations, RAW: objects(self._raw)}


class Kept(Separate):
    """Copies that outlast their block: fresh ones are costly, or would all begin with the same episode."""

    def __init__(
        self,
        fleet: Fleet[gym.Env[Any, Any]],
        layout: Schema,
        signals: Signals,
        wiring: Wiring | None,
        device: str,
        put_back: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(fleet, layout, signals, wiring, device)
        self._put_back = put_back

    def close(self) -> None:
        self._put_back()


class Hardware(Separate):
    """Hardware, which stays connected between episodes. It waits for people, so it has no time limit."""

    def __init__(
        self, env: gym.Env[Any, Any], layout: Schema, signals: Signals, wiring: Wiring | None, device: str
    ) -> None:
        super().__init__(Fleet(lambda: env, timed=False), layout, signals, wiring, device)
        self._env, self._running = env, False

    def reset(self, seeds: Array) -> Observation:
        """Until it has started there is no episode to lose, so an error here simply stops the run."""
        self._raw, self._numbers, self._running = [None], {}, True
        self._reset(seeds, 0, self._env)
        return self._observe([0])

    def step(self, commands: Array, live: Array) -> Stepped:
        stepped = super().step(commands, live)
        self._running = not np.any(
            stepped.terminated | stepped.truncated | stepped.succeeded | stepped.aborted
        )
        return stepped

    def close(self) -> None:
        """If an episode broke off: a robot must not run on with its last command."""
        try:
            if self._running:
                self._env.close()
        except Exception as error:  # which must not cost the record of the episode
            announce(
                f"The hardware could not be closed, so stop it yourself: {type(error).__name__}: {error}"
            )
