"""Any Gymnasium environment, as a batch of copies that each follow their own seed."""

import json
import uuid
import weakref
from collections.abc import Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from surefoot.agents.faults import PATIENCE, TIMEOUT, Faults, blaming
from surefoot.agents.observations import layout_of, observe
from surefoot.base.draws import episode_seeds
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.progress import announce
from surefoot.base.types import Array, Location
from surefoot.episodes.journal import Journal
from surefoot.episodes.model import GAMES, Episode, Schema
from surefoot.episodes.origins import Origin
from surefoot.rollouts.copies import Copies, Fleet, Hardware, Kept, Separate, Vector
from surefoot.rollouts.games import blocks_of, require_games
from surefoot.rollouts.loop import Actor, World
from surefoot.rollouts.recipe import Recipe, is_bare, step_limit
from surefoot.rollouts.reuse import Reuse, is_heavy
from surefoot.rollouts.signals import Signals
from surefoot.rollouts.wiring import Wiring, labelled, observed_names
from surefoot.tasks.games.cohorts import cases_at, seeds_to_learn_on
from surefoot.tasks.games.game import Game

_HEAVY_BATCH, _BATCH, _VECTOR_BATCH = 3, 25, 500
_HARDWARE_JOURNAL = "runs/journal"


class Environment:
    """A Gymnasium id (`module:Id` included) with its arguments, checked by making one copy.

    Its own step limit is the deadline, unless `deadline` gives one. A `journal` folder keeps each episode
    as it ends, and with `resume` those in it are not played again. Hardware always has a journal, and stays
    connected from its first episode until this object is dropped. A reset, a step or a policy's chunk that
    takes over `timeout` seconds has hung, and breaks off its episode; hardware itself is never timed.
    Success is `info["is_success"]` or `info["success"]`, unless `success_key` names another key.
    """

    def __init__(
        self,
        id: str,
        arguments: Mapping[str, Any] | None = None,
        deadline: int | None = None,
        journal: Location | None = None,
        resume: bool = False,
        timeout: float = TIMEOUT,
        success_key: str | None = None,
    ) -> None:
        self.id, self.arguments, self.success_key = id, dict(arguments or {}), success_key
        check_deadline(deadline)
        if not timeout >= 0.001:
            raise SurefootError(f"A timeout must be at least 0.001 seconds, or inf for none (got {timeout}).")
        self.timeout, self.signals = timeout, Signals(success_key)
        self._origin = _origin(id, self.arguments, success_key)
        self._recipe = Recipe(id, self.arguments | ({"max_episode_steps": deadline} if deadline else {}))
        with self._recipe.first() as env:
            space, self.metadata, self.unwrapped = env.action_space, env.metadata, env.unwrapped
            self.is_game = isinstance(self.unwrapped, Game)
            if self.is_game:
                refuse("is not for a game, which has its own --env-arg deadline", deadline=deadline)
                self.hardware = self.in_turn = False
                self.journal = Journal.given(journal, resume)
                self.deadline = cast(Game, self.unwrapped).deadline
                return
            if not isinstance(space, gym.spaces.Box):
                raise SurefootError(
                    f"{id} has the action space {space}. Chunks need a Box of numbers, and moves need a "
                    "subclass of surefoot.Game."
                )
            self.limits = np.c_[space.low.ravel(), space.high.ravel()].astype(np.float32)
            self.hardware = bool(self.metadata.get("hardware") or self.unwrapped.metadata.get("hardware"))
            self._rate = _control_rate(env, self.hardware)
            offered = self._recipe.spec and self._recipe.spec.vector_entry_point and not self.hardware
            self.vectorised = bool(offered and self.metadata.get("seed_per_copy") and is_bare(env))
            self.in_turn, limit = False, step_limit(env)  # in turn: one copy plays every episode
            env.observation_space.seed(0)
            if self.hardware:
                self.example = env.observation_space.sample()
            else:
                seed, self.example = self._first_sight(env)
                with Faults(1, self.timeout).kept():  # if a trial breaks off, the usual answer stands
                    with blaming((), "the environment", calls=3):
                        self.in_turn = not self.vectorised and self._seeds_itself(env, seed)
                    with blaming((), "the environment"):
                        limit = step_limit(env, ask=True)
            self.heavy = not (self.hardware or self.vectorised or self._recipe.shares) and is_heavy(env)
        if limit is None:
            raise SurefootError(f"{id} has no step limit. Give one with --deadline STEPS.")
        if deadline and limit < deadline:
            announce(f"The deadline is {limit} steps, not {deadline}: a time limit inside {id} ends it then.")
        self.deadline = limit
        alone = self.hardware or self.in_turn or self._recipe.shares
        few = 1 if alone else _HEAVY_BATCH if self.heavy else _BATCH
        self.batch = _VECTOR_BATCH if self.vectorised else few
        self._owner = uuid.uuid4().hex  # of kept copies, here and in workers
        if self.heavy:
            weakref.finalize(self, Reuse.release, self._owner)
        self.journal = Journal.given(journal or (_HARDWARE_JOURNAL if self.hardware else None), resume)
        self.identity = f"{self._origin or (id, self.arguments)!r} {self.deadline}"
        self.identity += f" {success_key}" if success_key else ""

    def _seeds_itself(self, env: gym.Env[Any, Any], seed: int) -> bool:
        """Whether its starts vary from reset to reset, but every fresh copy would begin with the same."""
        if data_equivalence(env.reset(seed=seed)[0], self.example):
            return False
        with closing(self._recipe.make()) as fresh:
            return data_equivalence(fresh.reset(seed=seed + 1)[0], self.example)

    def _first_sight(self, env: gym.Env[Any, Any]) -> tuple[int, Any]:
        """The first seed whose reset works, and its observation."""
        with Faults(PATIENCE, self.timeout, PATIENCE).kept():
            for seed in range(PATIENCE):
                with blaming([seed], f"the environment {self.id}"):
                    return seed, deepcopy(env.reset(seed=seed)[0])
        raise AssertionError("Faults stops after so many.")

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own copies, and the one made here may hold what cannot be sent."""
        return {name: own for name, own in vars(self).items() if name != "_kept"} | {"unwrapped": None}

    def layout(self, recorded: Schema | None = None) -> Schema:
        """What its episodes hold, in the order and with the names of `recorded` if that is given."""
        if self.is_game:
            return require_games(recorded, self.id)
        if recorded == GAMES:
            raise SurefootError(f"This is a game's agent, and {self.id} is no game.")
        example = self.example_for(recorded) if recorded else self.example
        limits = np.nan_to_num(self.limits_for(recorded) if recorded else self.limits).tolist()
        own = layout_of(example, len(limits)).but(action_limits=limits)
        if recorded is None:
            labels = {**observed_names(self.metadata), "action": self.metadata.get("action_names", ())}
            return labelled(own, labels).but(fps=self._rate or self.metadata.get("render_fps"))
        if observe([example], recorded).shape[1] == recorded.observation_dim:
            own = own.but(observation_names=recorded.observation_names, cameras=recorded.cameras)
        own = own.but(fps=self._rate or recorded.fps)
        recorded.require_sizes_of(own, "the agent", self.id)
        return own.but(action_names=recorded.action_names)

    def example_for(self, layout: Schema) -> Any:
        """An observation, as an agent with this layout is shown it."""
        return wiring.observation(self.example) if (wiring := self._wiring(layout)) else self.example

    def limits_for(self, layout: Schema) -> Array:
        return wiring.ordered(self.limits) if (wiring := self._wiring(layout)) else self.limits

    def _wiring(self, layout: Schema) -> Wiring | None:
        return Wiring.between(self.metadata, layout, self.id)

    def seeds(self, seed: int, purpose: str, count: int | None) -> Array:
        if count is None:
            raise SurefootError("Say how many to play, with --episodes.")
        seeds = episode_seeds(seed, purpose, count)
        if self.is_game and purpose == "improve":  # a game model learns nothing from the other splits
            return np.array(seeds_to_learn_on(self.id, self.arguments, int(seeds[0]), count))
        return seeds

    def blocks(self, seeds: Array) -> Sequence[tuple[World, Array]]:
        """The seeds, cut the same way for any number of workers."""
        if self.is_game:
            cases = cases_at(self.id, self.arguments, seeds.tolist())
            return blocks_of({case.seed: case.but(success_key=self.success_key) for case in cases}, None)
        size = 1 if self.hardware else max(self.batch, _BATCH)
        cuts = range(size, len(seeds), size)
        return [(self, block) for block in np.split(seeds, cuts) if len(block)]

    def copies(self, count: int, actor: Actor) -> Copies:
        layout, device = actor.layout, getattr(actor, "device", "cpu")
        wiring = self._wiring(layout)
        if self.vectorised and not wiring:
            return Vector(self._recipe.make_vector(count, self.deadline), layout, self.signals)
        if self.hardware:
            return Hardware(self._connected, layout, self.signals, wiring, device)
        if self.in_turn:
            return Kept(self._kept, layout, self.signals, wiring, device)
        if self.heavy:
            reuse = Reuse.take(self._owner, self._recipe.make)
            return Kept(reuse.fleet, layout, self.signals, wiring, device, reuse.put_back)
        return Separate(Fleet(self._recipe.make), layout, self.signals, wiring, device)

    @cached_property
    def _kept(self) -> Fleet[gym.Env[Any, Any]]:
        fleet = Fleet(self._recipe.make)
        weakref.finalize(self, fleet.close)
        return fleet

    @cached_property
    def _connected(self) -> gym.Env[Any, Any]:
        """One copy for every round and setting, since an arm may drop when it is disconnected."""
        env = self._recipe.make()
        weakref.finalize(self, env.close)
        return env

    def finish(self, episode: Episode) -> Episode:
        return replace(episode, origin=self._origin)


def _control_rate(env: gym.Env[Any, Any], hardware: bool) -> float | None:
    """Steps a second. `render_fps` may be only the speed of a window, unless there is none or `dt` agrees."""
    stated, dt = env.metadata.get("render_fps"), getattr(env.unwrapped, "dt", None)
    timed = isinstance(dt, float) and stated and abs(dt * stated - 1) < 0.05
    return stated if hardware or timed or not env.metadata.get("render_modes") else None


def check_deadline(deadline: int | None) -> None:
    if deadline is not None and deadline < 1:
        raise SurefootError(f"A deadline must be at least 1 step (got {deadline}).")


def _origin(env: str, arguments: dict[str, Any], success_key: str | None) -> Origin | None:
    """None where an argument is an object that JSON cannot hold, so that the episode cannot be replayed."""
    try:
        plain = json.loads(json.dumps(arguments, allow_nan=False, default=lambda array: array.tolist()))
        return Origin(env=env, arguments=plain, success_key=success_key)
    except (AttributeError, TypeError, ValueError):
        return None
