"""Any Gymnasium environment, as a batch of copies that each follow their own seed."""

import json
import weakref
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location
from surefoot.control.copies import Copies, Fleet, Lent, Separate, Vector
from surefoot.control.faults import PATIENCE, TIMEOUT, Faults, blaming
from surefoot.control.observations import layout_of, observe
from surefoot.episodes.journal import Journal
from surefoot.episodes.model import Episode, Schema
from surefoot.episodes.origins import Origin

_BATCH, _VECTOR_BATCH = 25, 500
_HARDWARE_JOURNAL = "runs/journal"


class Environment:
    """A Gymnasium id (`module:Id` included) with its arguments, checked by making one copy.

    Its own step limit is the deadline, unless `deadline` gives one. A `journal` folder keeps each episode
    as it ends, and with `resume` those in it are not played again. Hardware always has a journal, and stays
    connected from its first episode until this object is dropped. A reset, a step or a policy's chunk that
    takes over `timeout` seconds has hung, and breaks off its episode; hardware itself is never timed.
    """

    def __init__(
        self,
        id: str,
        arguments: Mapping[str, Any] | None = None,
        deadline: int | None = None,
        journal: Location | None = None,
        resume: bool = False,
        timeout: float = TIMEOUT,
    ) -> None:
        self.id, self.arguments = id, dict(arguments or {})
        check_deadline(deadline)
        self.timeout = check_timeout(timeout)
        try:
            env = gym.make(id, max_episode_steps=deadline, disable_env_checker=True, **self.arguments)
        except (gym.error.Error, ImportError, TypeError, ValueError) as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise SurefootError(f"Cannot make the environment {id}: {cause}") from error
        with env:
            space, self.metadata = env.action_space, env.metadata
            self.hardware = bool(self.metadata.get("hardware"))
            env.observation_space.seed(0)
            self.example = env.observation_space.sample() if self.hardware else self._first_sight(env)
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
        self.batch = 1 if self.hardware else _VECTOR_BATCH if self.vectorised else _BATCH
        self.journal = Journal.given(journal or (_HARDWARE_JOURNAL if self.hardware else None), resume)
        self._origin = _origin(id, self.arguments)
        self.identity = f"{self._origin or (id, self.arguments)!r} {self.deadline}"
        # The made spec also lists the wrappers that a factory adds, which could not be made twice.
        self._spec = replace(gym.spec(spec.id), kwargs=spec.kwargs, max_episode_steps=self.deadline)
        self._spec.disable_env_checker = True

    def _first_sight(self, env: gym.Env[Any, Any]) -> Any:
        """An observation, from the first seed whose reset works."""
        with Faults(PATIENCE, self.timeout, PATIENCE).kept():
            for seed in range(PATIENCE):
                with blaming([seed], f"the environment {self.id}"):
                    return env.reset(seed=seed)[0]
        raise AssertionError("Faults stops after so many.")

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own copies, and the one made here may hold what cannot be sent."""
        return self.__dict__ | {"unwrapped": None}

    def layout(self, recorded: Schema | None = None) -> Schema:
        """What its episodes hold, in the order and with the names of `recorded` if that is given."""
        limits = np.nan_to_num(self.limits).tolist()
        own = layout_of(self.example, len(limits)).but(
            fps=self.metadata.get("render_fps"), action_limits=limits
        )
        if recorded is None:
            return own
        if observe([self.example], recorded).shape[1] == recorded.observation_dim:
            own = own.but(observation_names=recorded.observation_names, cameras=recorded.cameras)
        recorded.require_sizes_of(own, "the agent", self.id)
        return own.but(action_names=recorded.action_names, fps=recorded.fps)

    def blocks(self, seeds: Array) -> list[tuple["Environment", Array]]:
        """The seeds, cut the same way for any number of workers."""
        cuts = range(self.batch, len(seeds), self.batch)
        return [(self, block) for block in np.split(seeds, cuts) if len(block)]

    def copies(self, count: int, layout: Schema) -> Copies:
        if self.vectorised:
            return Vector(gym.make_vec(self._spec, count, "vector_entry_point"), layout)
        if self.hardware:
            return Lent(self._connected, layout)
        return Separate(Fleet(partial(gym.make, self._spec)), layout)

    @cached_property
    def _connected(self) -> gym.Env[Any, Any]:
        """One copy for every round and setting, since an arm may drop when it is disconnected."""
        env = gym.make(self._spec)
        weakref.finalize(self, env.close)
        return env

    def finish(self, episode: Episode) -> Episode:
        return replace(episode, origin=self._origin)


def check_deadline(deadline: int | None) -> None:
    if deadline is not None and deadline < 1:
        raise SurefootError(f"A deadline must be at least 1 step (got {deadline}).")


def check_timeout(timeout: float) -> float:
    if not timeout >= 0.001:
        raise SurefootError(f"A timeout must be at least 0.001 seconds, or inf for none (got {timeout}).")
    return timeout


def _origin(env: str, arguments: dict[str, Any]) -> Origin | None:
    """None where an argument is an object that JSON cannot hold, so that the episode cannot be replayed."""
    try:
        return Origin(env=env, arguments=json.loads(json.dumps(arguments, allow_nan=False, default=_listed)))
    except (AttributeError, TypeError, ValueError):
        return None


def _listed(array: Array) -> Any:
    return array.tolist()
