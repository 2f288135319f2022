"""A dynamics model: where a chunk will lead, learnt from every step of the episodes, whatever their outcome.

An outcome is one noisy bit for a whole episode, so it says little about what any one chunk did. The
observations that followed say much. A critic that is shown them has only to learn which places are good.
"""

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.base.networks import Network, SineLayer, Standardise, tensor
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.episodes.observations import PREVIOUS, STATE, Observation
from surefoot.features.encoder import Encoder
from surefoot.features.features import wrap

_WIDTH = 128
_MOST_ROWS = 2048  # in one forward pass, which then stays in the cache


class Dynamics(Network):
    """From an observation and a chunk, to how the observation changes over the chunk and in its last step."""

    def __init__(self, encoder: Encoder, horizon: int) -> None:
        super().__init__()
        self.encoder, self.horizon = encoder, horizon
        inputs, self.shape = encoder.chunk_input_size(horizon), (2, encoder.layout.observation_dim)
        self.input_scale, self.change_scale = Standardise(inputs), Standardise(*self.shape)
        self.layers = nn.Sequential(SineLayer(inputs, _WIDTH, frequency=1))
        for _ in range(2):
            self.layers.extend([nn.Linear(_WIDTH, _WIDTH), nn.LayerNorm(_WIDTH), nn.SiLU()])
        self.layers.append(nn.Linear(_WIDTH, self.shape[0] * self.shape[1]))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.unflatten(self.layers(self.input_scale(inputs)), 1, self.shape)

    @torch.inference_mode()
    def look_ahead(self, observation: Observation, chunks: Array) -> Array:
        """(B, K, F) the inputs of each (B, K, H, A) candidate, then the features of where it leads."""
        inputs = self.encoder.chunk_inputs(observation, chunks)
        rows = torch.split(tensor(inputs.reshape(-1, inputs.shape[2]), self.device), _MOST_ROWS)
        changes = self.change_scale.undo(torch.cat(list(map(self, rows)))).cpu().numpy()
        after = np.repeat(observation[STATE], chunks.shape[1], axis=0) + changes[:, 0]
        foreseen = self.encoder.state_inputs({STATE: after, PREVIOUS: after - changes[:, 1]})
        return np.concatenate([inputs, foreseen.reshape(*inputs.shape[:2], -1)], axis=2)

    def examples(self, episodes: Episodes) -> tuple[Array, Array]:
        """Inputs and changes. The commands sent from every frame are a chunk, wherever the decisions fell."""
        frames, seen = np.flatnonzero(episodes.remaining > self.horizon), episodes.observations
        chunks = episodes.actions[frames[:, None, None] + np.arange(self.horizon)]
        changes = seen[frames + self.horizon, None] - seen[frames[:, None] + np.array([0, self.horizon - 1])]
        changes[..., self.encoder.angles] = wrap(changes[..., self.encoder.angles])
        return self.encoder.chunk_inputs(episodes.observed(frames), chunks)[:, 0], changes
