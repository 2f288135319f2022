"""What every critic does: give each candidate its own probability of success before the deadline."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from safetensors.numpy import save_file
from scipy.special import expit
from torch import Tensor

from surefoot.base.folders import new_folder
from surefoot.base.importing import require_importable
from surefoot.base.networks import Network, tensor
from surefoot.base.types import Array, Location
from surefoot.critics.experience import Experience
from surefoot.episodes.frames import NO_CAMERAS, Cameras, frames_in
from surefoot.episodes.observations import STATE, Observation, with_features

WEIGHTS = "best.safetensors"
Part: TypeAlias = Array | slice  # a microbatch's places in its batch


class Critic(Network):
    """A subclass is made with its `CriticSettings`, and writes `forward`. The rest is optional."""

    cameras: Cameras = NO_CAMERAS  # whose frames it reads. They join the observation after `encode`

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, observation: Observation, candidates: Array, steps_left: Array) -> Tensor:
        """(B, K) logits of success, for (B, K, H, A) candidates and the (B,) steps to the deadline."""
        raise NotImplementedError

    def tensor(self, values: Array) -> Tensor:
        return tensor(values, self.device)

    def encode(self, observation: Observation, candidates: Array) -> tuple[Observation, Array]:
        """What `microbatches` takes. Work that no gradient reaches is done here, once for all of training."""
        return observation, candidates

    def microbatches(
        self, observation: Observation, candidates: Array, steps_left: Array
    ) -> Iterator[tuple[Part, Tensor]]:
        """`forward` on what was encoded, in parts that each fit in memory."""
        yield slice(None), self(observation, candidates, steps_left)

    @torch.inference_mode()
    def infer(self, observation: Observation, candidates: Array, steps_left: Array) -> Array:
        """(B, K) logits for what was encoded, with no gradient."""
        logits = np.empty(candidates.shape[:2])
        for part, values in self.microbatches(observation, candidates, steps_left):
            logits[part] = values.cpu().numpy()
        return logits

    def logits(self, observation: Observation, candidates: Array, steps_left: int | Array) -> Array:
        """(B, K) for candidates of any length, of which it reads the first steps."""
        frames = frames_in(observation, self.cameras, "the observation")
        if getattr(self.settings, "source", None):  # ours read no feature by name
            observation = with_features(observation, self.settings.encoder.layout.number_names)
        observation, candidates = self.encode(observation, candidates[:, :, : self.settings.horizon])
        return self.infer({**observation, **frames}, candidates, np.full(len(candidates), steps_left))

    def probabilities(self, observation: Observation, candidates: Array, steps_left: int | Array) -> Array:
        return np.asarray(expit(self.logits(observation, candidates, steps_left)))

    def experience(self, observation: Observation) -> Experience | None:
        experience: Experience | None = self.settings.experience
        return experience

    def forecast(self, observation: Observation, chunks: Array, step: int, deadline: int) -> Array:
        """(B,) the odds to state for the (B, L, A) chunks that are played. NaN where they are not known."""
        experience, steps = self.experience(observation), np.full(len(chunks), step)
        if experience is None:
            return self.probabilities(observation, chunks[:, None], deadline - step)[:, 0]
        if experience.skilled:  # by the clock that it learnt with
            base = self.probabilities(observation, chunks[:, None], self.settings.deadline - step)[:, 0]
        else:
            base = experience.plain_rate(steps)
        return experience.bounded(base, observation[STATE], steps, np.array(deadline or np.inf))

    def but(self, **changes: Any) -> Self:
        """The same network, with other settings."""
        changed = copy(self)
        changed.settings = self.settings.model_copy(update=changes)
        return changed

    def save(self, path: Location, overwrite: bool = False) -> None:
        with new_folder(path, "critic", self.settings, overwrite) as folder:
            self.save_into(folder, Path(WEIGHTS).stem)

    def save_into(self, folder: Path, name: str) -> Any:
        """Write it into another's folder. Returns what `restore_critic` needs besides."""
        require_importable(self.settings.source or "")
        save_file(self.weights(), folder / f"{name}.safetensors")
        return self.settings
