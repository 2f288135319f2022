"""How to make an environment again, in any process, exactly as `gym.make` gives it to its user."""

import importlib
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from surefoot.base.errors import SurefootError
from surefoot.rollouts.spreading.jobs import pack
from surefoot.tasks import suites

Env = gym.Env[Any, Any]


class Recipe:
    """The registered spec, and the arguments of `gym.make`.

    A made environment's own `spec` will not do: it may be that of one that its factory made and wrapped.
    """

    def __init__(self, id: str, arguments: Mapping[str, Any]) -> None:
        self.id, self.arguments = id, {"disable_env_checker": True, **arguments}
        self.spec: gym.envs.registration.EnvSpec | None = None  # known once a copy has been made
        self._registry: dict[str, bytes] = {}  # in a worker, that of the process that sent it
        try:
            self.arguments, self.shares = deepcopy(self.arguments), False
        except Exception:  # such as an open connection, which only one copy at a time can use
            self.shares = True

    def first(self, noun: str = "environment") -> Env:
        """A copy, whose failure is the user's input to mend."""
        suites.require_playable(self.id, self.arguments)
        suites.register(self.id)
        try:
            return self.make()
        except (gym.error.Error, ImportError, TypeError, ValueError) as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise SurefootError(f"Cannot make the {noun} {self.id}: {cause}") from error

    def make(self, **more: Any) -> Env:
        try:
            env = gym.make(self.spec or self.id, **self._own_arguments() | more)
        except gym.error.UnregisteredEnv:  # a factory may use an id that only the sender has registered
            if not self._register():
                raise
            return self.make(**more)
        if self.spec is None and env.unwrapped.spec:
            self.spec = gym.spec(env.unwrapped.spec.id)
        return env

    def make_vector(self, count: int, deadline: int) -> gym.vector.VectorEnv[Any, Any, Any]:
        arguments = self._own_arguments()
        arguments["max_episode_steps"] = deadline
        del arguments["disable_env_checker"]
        return gym.make_vec(self.spec or self.id, count, "vector_entry_point", **arguments)

    def _own_arguments(self) -> dict[str, Any]:
        return dict(self.arguments) if self.shares else deepcopy(self.arguments)

    def _register(self) -> bool:
        """Whether the sender had any id that is missing here."""
        missing = [spec for id, spec in self._registry.items() if id not in gym.registry]
        self._registry = {}
        for packed in missing:
            with suppress(Exception):  # most have nothing to do with this environment
                spec = pickle.loads(packed)
                gym.registry.setdefault(spec.id, spec)
        return bool(missing)

    def __getstate__(self) -> dict[str, Any]:
        registry = {}
        for id, spec in list(gym.registry.items()):
            with suppress(Exception):
                registry[id] = pack(spec)
        return self.__dict__ | {"_registry": registry}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        with suppress(SurefootError):
            suites.register(self.id)
        if module := self.id.rpartition(":")[0]:
            with suppress(ImportError):  # the spec may not need it
                importlib.import_module(module)


def is_bare(env: Env) -> bool:
    """Whether it has no wrappers but those that `gym.make` gives everything."""
    return all(type(wrapper) in (TimeLimit, OrderEnforcing, PassiveEnvChecker) for wrapper in _wrappers(env))


def step_limit(env: Env, ask: bool = False) -> int | None:
    """The steps after which the first of its time limits ends an episode.

    A user's wrapper may ignore a limit inside it. With `ask`, one that would shorten episodes is tried.
    """
    steps, hidden = None, False
    for wrapper in _wrappers(env):
        if isinstance(wrapper, TimeLimit):
            own = wrapper._max_episode_steps
            if steps is None or (own < steps and (not (hidden and ask) or _heeds(env, wrapper))):
                steps = own
        hidden |= not type(wrapper).step.__module__.startswith("gymnasium.")
    return steps or (env.spec.max_episode_steps if env.spec else None)


def _heeds(env: Env, limit: Env) -> bool:
    """Whether the wrappers pass on this limit's truncation. It answers by itself, so nothing moves."""
    observation, info = limit.reset(seed=0)
    answer = observation, 0.0, False, True, {"is_success": False, "success": False} | info
    vars(limit)["step"] = lambda action: answer
    try:
        return any(env.step(np.zeros(env.action_space.shape or (), env.action_space.dtype))[2:4])
    finally:
        del vars(limit)["step"]


def _wrappers(env: Env) -> Iterator[Env]:
    """From the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
