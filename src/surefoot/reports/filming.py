"""An environment's own pictures of an episode, from sending its commands again.

A renderer may abort, hang or crawl. So it runs in a process of its own, and a page's reels share one budget.
"""

import io
import math
import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
from PIL import Image

from surefoot.agents.observations import flatten
from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.episodes.model import Episode, Schema
from surefoot.rollouts.recipe import Env, Recipe
from surefoot.rollouts.spreading.aside import Aside
from surefoot.rollouts.spreading.jobs import Died
from surefoot.tasks import suites

_VARIABLE, _SECONDS = "SUREFOOT_RENDER_SECONDS", 10.0  # for all the reels of a page or a video
_LEAST_SECONDS = 1.0  # in which a process could start and draw something
_PLANNED = 0.85  # of the time left, so that a slow frame does not cost the reel
_LARGEST = (480, 400)  # pixels


def render_seconds(most: float) -> float:
    """The user's own budget, or else the usual one, but no more than `most`."""
    if not (text := os.environ.get(_VARIABLE)):
        return min(_SECONDS, most)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise SurefootError(f"{_VARIABLE} must be a number of seconds, 0 or more (got {text!r}).")


class Budget:
    """The time that is left for so many reels, and the process that films them."""

    def __init__(self, seconds: float, reels: int) -> None:
        self._seconds, self._ends, self._reels = seconds, time.time() + seconds, reels
        self._aside: Aside | None = None
        self._hopeless: set[str] = set()  # environments that give no pictures

    @property
    def left(self) -> float:
        return self._ends - time.time()

    def pictures(self, episode: Episode, schema: Schema, steps: Sequence[int]) -> dict[int, bytes]:
        """A JPEG of as many of these steps as there is time for, the first and last included. Or else none.

        Nothing is sent to hardware or to what broke off, and data imports nothing but a known suite.
        """
        origin, seed = episode.origin, episode.case.seed if episode.views else episode.seed
        if origin and self.left > 0:
            with suppress(SurefootError):  # without its extra, the page does without pictures
                suites.register(origin.env)
        spec = origin and gym.registry.get(origin.env.rpartition(":")[2])
        reels, self._reels = self._reels, self._reels - 1
        if not (origin and spec) or spec.nondeterministic or seed is None or episode.fault:
            return {}
        if (task := f"{spec.id} {origin.arguments}") in self._hopeless:
            return {}
        if self.left < (0 if self._aside else _LEAST_SECONDS):
            return {}
        recipe = Recipe(spec.id, origin.arguments)
        recipe.spec = spec
        shot = _Shot(task, recipe, seed, replace(episode, decisions=None), schema, steps, self._ends, reels)
        try:
            self._aside = self._aside or Aside(_Camera())
            filmed: dict[int, bytes] | Died | None = self._aside.ask(shot, self.left)
        except Exception as error:  # a renderer may want a screen or a package, and the page does without
            announce(f"{origin.env} gave no pictures of episode {episode.name}: {error}")
            return {}
        if isinstance(filmed, dict):
            return filmed
        self._hopeless.add(task)
        if isinstance(filmed, Died):
            why = f"its renderer ended its process ({filmed.how}). It may need a screen, or a headless mode"
            if self.left <= 0:
                why = f"it needs over {self._seconds:.2g} s. To wait longer, set {_VARIABLE}"
            announce(f"{origin.env} gave no pictures of episode {episode.name}: {why}.")
            self._aside = None
        return {}

    def close(self) -> None:
        if self._aside:
            with closing(self._aside), suppress(Exception):
                self._aside.ask(None, min(self.left, _LEAST_SECONDS))


@dataclass(frozen=True)
class _Shot:
    task: str
    recipe: Recipe
    seed: int
    episode: Episode
    schema: Schema
    steps: Sequence[int]
    ends: float  # the time at which the budget does
    reels: int  # that share what is left of it, this one included


class _Camera:
    """In the other process. It keeps the latest environment, since one may take seconds to make."""

    _task: str | None = None
    _env: Env | None = None

    def __call__(self, shot: _Shot | None) -> dict[int, bytes] | None:
        """None if the environment has no pictures. With no shot, it is closed."""
        if shot is None or shot.task != self._task:
            env, self._env, self._task = self._env, None, None
            if env:
                env.close()
        if shot is None:
            return None
        if self._task is None:
            self._task, self._env = shot.task, None  # if it cannot be made, once is enough
            self._env = _rendering(shot.recipe)
        return _filmed(self._env, shot) if self._env else None


def _rendering(recipe: Recipe) -> Env | None:
    env = recipe.make()
    hardware = env.metadata.get("hardware") or env.unwrapped.metadata.get("hardware")
    if env.render_mode == "rgb_array" and not hardware:
        return env
    env.close()
    able = "rgb_array" in env.metadata.get("render_modes", ()) and not hardware
    return recipe.make(render_mode="rgb_array") if able else None


def _filmed(env: Env, shot: _Shot) -> dict[int, bytes]:
    """After each picture, those that there is time for are spread evenly over the steps that are left."""
    playback, last = _Playback(env, shot), shot.steps[-1]
    playback.seek(0)
    started, taken, begun = time.time(), {0: _jpeg(env)}, time.time()
    ends = begun + _PLANNED * (shot.ends - begun) / shot.reels
    # The first picture pays for starting the renderer, so the second tells what one costs.
    due, spent = 1 if shot.ends - begun > 3 * (begun - started) else last, 0.0
    for step in shot.steps[1:]:
        if step >= due or step == last:
            playback.seek(step)
            started, taken[step], now = time.time(), _jpeg(env), time.time()
            spent += now - started
            stepping = playback.pace * (last - step)
            each = spent / (len(taken) - 1) + playback.rewinds * playback.pace * (last + step) / 2
            due = step + math.floor((last - step) / max((ends - now - stepping) / (each + 1e-9), 1))
    return taken


class _Playback:
    """Brings an environment to a step of the episode, exactly as recorded."""

    def __init__(self, env: Env, shot: _Shot) -> None:
        self._env, self._shot, self._step = env, shot, -1
        self._seconds, self._sent = 0.0, 0
        self.rewinds = False  # drawing disturbs some simulators, which must then start over for each picture

    @property
    def pace(self) -> float:
        """The seconds that a step takes."""
        return self._seconds / max(self._sent, 1)

    def seek(self, step: int) -> None:
        if self._step >= 0 and not self.rewinds:
            self.rewinds = not self._advance(step)
        if self._step < 0 or self.rewinds:
            self._step, seen = 0, self._env.reset(seed=self._shot.seed)[0]
            if not (self._as_recorded(seen) and self._advance(step)):
                raise ValueError(f"it does not repeat itself, from step {self._step}")

    def _advance(self, step: int) -> bool:
        space = self._env.action_space
        for command in self._shot.episode.actions[self._step : step]:
            started = time.time()
            seen = self._env.step(command.astype(space.dtype).reshape(space.shape or ()))[0]
            self._step, self._sent = self._step + 1, self._sent + 1
            self._seconds += time.time() - started
            if not self._as_recorded(seen):
                return False
        return True

    def _as_recorded(self, seen: object) -> bool:
        if (episode := self._shot.episode).views:
            return True
        numbers = flatten(seen, self._shot.schema)
        return np.allclose(numbers, episode.observations[self._step, : len(numbers)], 1e-4, 1e-4)


def _jpeg(env: Env) -> bytes:
    picture, file = Image.fromarray(np.asarray(env.render(), np.uint8)).convert("RGB"), io.BytesIO()
    picture.thumbnail(_LARGEST)
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()
