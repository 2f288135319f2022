"""Supervised learning, by the one trainer: a policy from demonstrations, and a dynamics model."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from surefoot.base.networks import tensor
from surefoot.base.types import Array
from surefoot.critics.critic import Part
from surefoot.critics.dynamics import Dynamics
from surefoot.critics.settings import Training
from surefoot.episodes.frames import NO_CAMERAS, Cameras
from surefoot.episodes.model import Episodes
from surefoot.episodes.observations import Observation
from surefoot.episodes.windows import Plans
from surefoot.learning.objective import Objective
from surefoot.learning.trainer import Trainer

FITTING = Training(learning_rate=4e-3)
_BATCH, _FILMED_BATCH = 512, 64
_FEWEST_UPDATES, _MOST_UPDATES = 500, 6_000
_SCALING_FRAMES, _DYNAMICS_FRAMES = 50_000, 300_000


class Demonstrations:
    """A batch is the observation at some frames, with:

    chunks, mask    (B, L, A) what was done next, and (B, L) which of those steps are real
    reached         (B, O) a later state of the episode, to take for its goal
    followed        (B,) whether the chunk was really played, and is not a teacher's plan
    seed            for any random draw
    """

    def __init__(
        self,
        episodes: Episodes,
        length: int,
        seed: int,
        weights: Array | None = None,
        cameras: Cameras = NO_CAMERAS,
    ) -> None:
        self._episodes, self._length, self._seed, self._plans = episodes, length, seed, Plans.of(episodes)
        self._followed = np.array([episode.plans is None for episode in episodes])[episodes.owners]
        self._weights = np.ones(episodes.frames) if weights is None else weights / weights.mean()
        self.tasks, self._cameras = np.zeros(episodes.frames, np.int8), cameras

    def batch(self, frames: Array) -> Observation:
        episodes, seed = self._episodes, np.array([self._seed, zlib.crc32(frames.tobytes())])
        chunks, mask = self._plans.chunks(frames, self._length)
        # As often as not the goal is the episode's end, and otherwise a place on the way.
        rng, last = np.random.default_rng([*seed, 0, 1]), episodes.remaining[frames] - 1
        soon = rng.geometric(min(4 / episodes.lengths.mean(), 1), len(frames)) + 3
        reached = episodes.observations[
            frames + np.where(rng.random(len(frames)) < 0.5, np.minimum(soon, last), last)
        ]
        answers = {"chunks": chunks, "mask": mask, "reached": reached, "followed": self._followed[frames]}
        return episodes.observed(frames, self._cameras) | answers | {"seed": seed}

    def losses(self, model: Any, rows: Array) -> Iterator[tuple[Part, Tensor]]:
        yield slice(None), model.loss(self.batch(rows)) * tensor(self._weights[rows], model.device)


def imitate(
    policy: Any, episodes: Episodes, training: Training, weights: Array | None = None, fresh: bool = True
) -> dict[int, float]:
    """Train a policy in place, with a weight for each frame. Returns its losses by update."""
    usual = int(np.clip(episodes.frames // 4, _FEWEST_UPDATES, _MOST_UPDATES))
    policy.settings = policy.settings.but(updates=policy.settings.updates or usual)
    examples = Demonstrations(episodes, policy.recorded_length, training.seed, weights, policy.cameras)
    size, scaling = (_FILMED_BATCH, _BATCH) if policy.cameras else (policy.batch_size, _SCALING_FRAMES)
    if fresh:
        frames = np.random.default_rng(training.seed).integers(episodes.frames, size=scaling)
        policy.begin(examples.batch(frames))
    training = training.but(steps=training.steps or policy.settings.updates, batch_questions=size)
    objective, title = Objective(None, examples, 1), "Fitting a policy"
    return (
        Trainer(policy, objective, training, second_order=policy.second_order, title=title).run(None).losses
    )


@dataclass(frozen=True)
class _Steps:
    inputs: Tensor
    changes: Tensor

    @property
    def tasks(self) -> Array:
        return np.zeros(len(self.inputs), np.int8)

    def losses(self, model: Dynamics, rows: Array) -> Iterator[tuple[Part, Tensor]]:
        errors = smooth_l1_loss(model(self.inputs[rows]), self.changes[rows], beta=0.1, reduction="none")
        yield slice(None), errors.mean(dim=(1, 2))


def fit_dynamics(model: Dynamics, episodes: Episodes, most_updates: int, seed: int) -> None:
    """Go on from what it knows. Episodes that are no longer than a chunk teach it nothing."""
    inputs, changes = (
        tensor(table, model.device) for table in model.examples(episodes.sample(_DYNAMICS_FRAMES))
    )
    fresh = not model.input_scale.mean.any()
    if len(inputs) < 2:
        model.change_scale.deviation *= not fresh  # it then foresees that nothing changes
        return
    if fresh:
        model.input_scale.fit(inputs)
        model.change_scale.fit(changes)
    updates = max(min(len(inputs) // 20 + 1, most_updates), 1)
    training = Training(steps=updates, batch_questions=_BATCH, learning_rate=3e-3, seed=seed)
    objective = Objective(None, _Steps(inputs, model.change_scale(changes)), 1)
    Trainer(model, objective, training, second_order=True, title="Learning where chunks lead").run(None)
