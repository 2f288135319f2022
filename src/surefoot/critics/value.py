"""A critic of states alone, which tells retraining where an episode made progress."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.base.networks import Standardise
from surefoot.base.types import Array
from surefoot.critics.critic import Critic, Part
from surefoot.episodes.model import Episodes
from surefoot.episodes.observations import Observation
from surefoot.features.encoder import Encoder

_WIDTH = 128


class StateValue(Critic):
    """It gives every candidate the same odds, and does not read the clock. It is never saved."""

    def __init__(self, encoder: Encoder, episodes: Episodes) -> None:
        super().__init__(SimpleNamespace(horizon=1, deadline=int(episodes.lengths.max())))
        self.encoder, self.layers = encoder, nn.Sequential()
        self.input_scale = Standardise(encoder.state_input_size)
        if not encoder.relations:
            self.input_scale.fit(
                self.tensor(encoder.state_inputs(episodes.observed(np.arange(episodes.frames))))
            )
        for inputs in (encoder.state_input_size, _WIDTH):
            self.layers.extend([nn.Linear(inputs, _WIDTH), nn.LayerNorm(_WIDTH), nn.SiLU()])
        self.layers.append(nn.Linear(_WIDTH, 1))

    def forward(self, observation: Observation, candidates: Array, steps_left: Array) -> Tensor:
        return self._read(self.encode(observation, candidates)[1])

    def encode(self, observation: Observation, candidates: Array) -> tuple[Observation, Array]:
        return {}, self.encoder.state_inputs(observation)[:, None].repeat(candidates.shape[1], axis=1)

    def microbatches(
        self, observation: Observation, candidates: Array, steps_left: Array
    ) -> Iterator[tuple[Part, Tensor]]:
        yield slice(None), self._read(candidates)

    def _read(self, inputs: Array) -> Tensor:
        return torch.squeeze(self.layers(self.input_scale(self.tensor(inputs))), 2)
