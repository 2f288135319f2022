"""A user's own model as a policy, which `fit` trains and the agent saves.

Its class is made with the recordings' `Schema`. It has a `length`, and `sample(observation, k)`, which gives
(B, k, length, A) chunks. If it is a PyTorch module with `loss(batch)`, giving (B,) losses, it is trained.
If it has `cameras`, from names to (height, width), its observations hold their frames.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.importing import file_hash, find, require_importable, require_trusted
from surefoot.base.networks import Network
from surefoot.base.types import Weights
from surefoot.episodes.frames import Cameras, cameras_of, frames_in
from surefoot.episodes.model import Schema
from surefoot.episodes.observations import Observation, with_features
from surefoot.policies.policy import OwnSettings, Policy, Proposal, Request


class OwnPolicy(Network, Policy):
    settings: OwnSettings
    cameras: Cameras
    may_fail = True

    def __init__(self, settings: OwnSettings, layout: Schema) -> None:
        super().__init__()
        self.settings, self.model, self._size = (
            settings,
            find(require_trusted(settings.source))(layout),
            layout.action_dim,
        )
        self._names, self.cameras = layout.number_names, cameras_of(self.model)
        self.trainable = hasattr(self.model, "loss") and isinstance(self.model, torch.nn.Module)
        if not (hasattr(self.model, "sample") and hasattr(self.model, "length")):
            raise SurefootError(
                f"{settings.source} is no policy. Give it a length and sample(observation, k)."
            )

    @property
    def length(self) -> int:
        return int(self.model.length)

    recorded_length = length

    @torch.inference_mode()
    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        shown = with_features(observation, self._names) | frames_in(
            observation, self.cameras, "the observation"
        )
        drawn = self.model.sample(shown | {"seed": draws.keys}, request.count)
        chunks = np.asarray(drawn.cpu() if isinstance(drawn, Tensor) else drawn, np.float32)
        if chunks.shape != (shape := (len(draws.keys), request.count, self.length, self._size)):
            raise SurefootError(f"{self.settings.source} gave chunks of shape {chunks.shape}, not {shape}.")
        return Proposal.of(chunks[:, :, : request.length])

    def begin(self, batch: Observation) -> None:
        if hasattr(self.model, "begin"):
            self.model.begin(batch)

    def loss(self, batch: Observation) -> Tensor:
        losses: Tensor = self.model.loss(batch)
        return losses.expand(len(batch["chunks"]))  # a mean will do

    def fingerprint(self) -> Weights:
        return self.weights() | {"": np.frombuffer((file_hash(type(self.model)) or "").encode(), np.uint8)}

    def save_into(self, folder: Path) -> None:
        require_importable(self.settings.source)
        super().save_into(folder)
