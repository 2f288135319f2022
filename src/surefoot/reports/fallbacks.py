"""What is shown of a task that has no drawing: the environment's own pictures, or else traces."""

import io
from collections.abc import Collection
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from surefoot.base.progress import announce
from surefoot.control.observations import flatten
from surefoot.episodes.model import Episode, Schema
from surefoot.tasks.drawings.shapes import BLUE, GREY, INK, ORANGE, Drawing, Shape, box

_LARGEST = (480, 400)  # pixels
_MOST_TRACES, _MOST_POINTS = 6, 400


def pictures(episode: Episode, schema: Schema, steps: Collection[int]) -> dict[int, bytes]:
    """A JPEG of each of these steps, from sending the episode's commands again. Empty if there can be none.

    Hardware is never sent anything, nor is what broke off, and no module is imported because data names it.
    """
    origin, seed = episode.origin, episode.case.seed if episode.views else episode.seed
    spec = origin and gym.registry.get(origin.env.rpartition(":")[2])
    if not (origin and spec) or spec.nondeterministic or seed is None or episode.fault:
        return {}
    arguments: dict[str, Any] = origin.arguments | {"render_mode": "rgb_array"}
    try:
        with gym.make(spec, disable_env_checker=True, **origin.arguments) as env:
            if env.metadata.get("hardware") or "rgb_array" not in env.metadata.get("render_modes", ()):
                return {}
        with gym.make(spec, disable_env_checker=True, **arguments) as env:
            return _filmed(env, seed, episode, schema, steps)
    except Exception as error:  # a renderer may want a screen or a package, and the page does without
        announce(f"{origin.env} gave no pictures of episode {episode.name}: {error}")
    return {}


def _filmed(
    env: gym.Env[object, object], seed: int, episode: Episode, schema: Schema, steps: Collection[int]
) -> dict[int, bytes]:
    taken, seen, space = {}, env.reset(seed=seed)[0], env.action_space
    for step, command in enumerate(episode.actions):
        if not episode.views:
            numbers = flatten(seen, schema)
            if not np.allclose(numbers, episode.observations[step, : len(numbers)], 1e-4, 1e-4):
                raise ValueError(f"it does not repeat itself, from step {step}")
        if step in steps:
            picture, file = Image.fromarray(np.asarray(env.render(), np.uint8)).convert("RGB"), io.BytesIO()
            picture.thumbnail(_LARGEST)
            picture.save(file, "JPEG", quality=80)
            taken[step] = file.getvalue()
        seen = env.step(command.astype(space.dtype).reshape(space.shape or ()))[0]
    return taken


class Traces(Drawing):
    """The first numbers of the observation and of the action against time, each on its own scale."""

    elastic = True

    def __init__(self, episode: Episode, schema: Schema) -> None:
        seen = zip(schema.number_names[:_MOST_TRACES], episode.observations.T, strict=False)
        sent = zip(schema.action_names[: _MOST_TRACES // 2], episode.actions.T, strict=False)
        self._traces = [(*trace, BLUE) for trace in seen] + [(*trace, ORANGE) for trace in sent]
        self._xs = np.linspace(0.1, 11.9, len(episode))
        self.bounds = (0, 0, 12, len(self._traces))

    def backdrop(self) -> list[Shape]:
        shapes, some = [], slice(None, None, -(-len(self._xs) // _MOST_POINTS))
        for row, (name, values, colour) in enumerate(self._traces):
            ys = row + 0.92 - 0.55 * (values - values.min()) / (np.ptp(values) or 1)
            label = f"{name}: {values.min():.3g} to {values.max():.3g}"
            shapes += [
                box(0, row, 12, row + 1, GREY + ("12" if row % 2 else "00")),
                Shape("line", np.c_[self._xs, ys][some], colour, 1.5),
                Shape("text", [(0.1, row + 0.2)], INK, 11, label),
            ]
        return shapes

    def scene(self, step: int) -> list[Shape]:
        return [Shape("line", [(self._xs[step], 0), (self._xs[step], len(self._traces))], INK, 1.5)]
