"""Heavy simulators, whose few copies play episode after episode for as long as a reset is seen to forget."""

import gc
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any, ClassVar

import gymnasium as gym
from gymnasium.utils.env_checker import data_equivalence

from surefoot.rollouts.copies import Fleet
from surefoot.rollouts.recipe import Env

_ENGINES = frozenset(
    {"mujoco", "mujoco_py", "dm_control", "pybullet", "pybullet_utils", "sapien", "pydrake", "genesis"}
)
_MOST_OBJECTS = 20_000  # that are searched for an engine, nearest first
_OPENING = 10  # steps of the first episode that a used copy must repeat


def is_heavy(env: Env) -> bool:
    """Whether it holds a physics engine's object, or a module of one of its parts imports one.

    A clock or a memory gauge would answer differently from run to run, and so would a network's rounding.
    """
    return any(_package(each) in _ENGINES for each in _held(env))


def _held(env: Env) -> Iterator[object]:
    """Its attributes, theirs and so on, with what the modules of their classes import."""
    found, seen = list[object]([env]), {id(env)}
    searched = set(sys.stdlib_module_names)  # importing MuJoCo adds its errors to `builtins`
    for each in islice(found, _MOST_OBJECTS):
        yield each
        for module in {str(base.__module__) for base in type(each).__mro__} - searched:
            searched.add(module)
            yield from list(getattr(sys.modules.get(module), "__dict__", {}).values())
        if not issubclass(type(each), type | ModuleType | FunctionType):  # which lead to the whole process
            new = {id(part): part for part in gc.get_referents(each) if id(part) not in seen}
            seen |= new.keys()
            found += [part for part in new.values() if type(part) not in (str, int, float, MethodType)]


def _package(thing: object) -> str:
    kind = thing if issubclass(type(thing), type) else type(thing)
    name = getattr(thing, "__name__", "") if issubclass(type(thing), ModuleType) else kind.__module__
    return str(name).partition(".")[0]


class Reuse:
    """One environment's copies. A process keeps only those that it played last, which bounds its memory."""

    _idle: ClassVar[dict[str, "Reuse"]] = {}

    def __init__(self, owner: str, make: Callable[[], Env]) -> None:
        self._owner, self.make = owner, make
        self.fleet: Fleet[Env] = Fleet(lambda: _Copy(self))
        self.seed: int | None = None  # of the first episode, which a fresh copy played
        self.opening: list[tuple[Any, Any]] = []  # its commands and their answers, after the reset's
        self._reuses = 0
        self._verdict: bool | None = None  # on reusing them, once one has differed

    @classmethod
    def take(cls, owner: str, make: Callable[[], Env]) -> "Reuse":
        """For one caller alone, until it puts them back."""
        reuse = cls._idle.pop(owner, None)
        cls.release(*cls._idle)
        return reuse or cls(owner, make)

    def put_back(self) -> None:
        self.release(*self._idle)
        self._idle[self._owner] = self

    @classmethod
    def release(cls, *owners: str) -> None:
        for owner in owners:
            if reuse := cls._idle.pop(owner, None):
                with suppress(Exception):  # its episodes are over
                    reuse.fleet.close()
                gc.collect()  # a simulator's memory hangs in cycles, and the collector cannot see its size

    def allows(self, used: Env) -> bool:
        """A used copy must repeat the first episode: once its opening, then ever more seldom its start."""
        self._reuses += 1
        steps = _OPENING if self._reuses == 1 else 0
        if self._verdict is None and self._reuses.bit_count() == 1 and not self._repeats(used, steps):
            with closing(self.make()) as fresh:  # if it differs too, the cause is luck that has no seed
                self._verdict = not self._repeats(fresh, steps)
        return self._verdict is not False

    def _repeats(self, env: Env, steps: int) -> bool:
        (_, start), *opening = self.opening[: steps + 1]
        return data_equivalence(env.reset(seed=self.seed)[0], start, exact=True) and all(
            data_equivalence(env.step(command)[:4], answer, exact=True) for command, answer in opening
        )


class _Copy(gym.Wrapper[Any, Any, Any, Any]):
    """It plays each episode as a fresh copy would: if need be, by making one."""

    def __init__(self, reuse: Reuse) -> None:
        super().__init__(reuse.make())
        self._reuse, self._used, self._first = reuse, False, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        reuse = self._reuse
        if self._used and not reuse.allows(self.env):
            self.env.close()
            old = weakref.ref(self.env.unwrapped)
            del self.env
            if old() is not None:  # it hangs in a cycle
                gc.collect()
            self.env = reuse.make()
        observation, info = self.env.reset(seed=seed)
        self._used, self._first = True, not reuse.opening
        if self._first:
            reuse.seed, reuse.opening = seed, [(None, deepcopy(observation))]
        return observation, info

    def step(self, action: Any) -> Any:
        if not (self._first and len(self._reuse.opening) <= _OPENING):
            return self.env.step(action)
        command, answer = deepcopy(action), self.env.step(action)
        self._reuse.opening.append((command, deepcopy(answer[:4])))
        return answer
