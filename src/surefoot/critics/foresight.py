"""Foresight: where a chunk will lead, learnt from every step of the episodes, whatever their outcome.

An outcome is one noisy bit for a whole episode, so it says little about what any one chunk did. The
observations that followed say much. A critic that is shown them has only to learn which places are good.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from surefoot.base.draws import generator
from surefoot.base.networks import Descent, Network, Standardise, Waves, tensor
from surefoot.base.progress import bar
from surefoot.base.types import Array
from surefoot.encoding.encoder import Encoder, Situations
from surefoot.encoding.features import wrap
from surefoot.episodes.model import Episodes

_WIDTH, _BATCH = 128, 512
_MOST_FRAMES = 300_000
_MOST_ROWS = 2048  # in one forward pass, which then stays in the cache


class Foresight(Network):
    """From a situation and a chunk, to how the observation changes over the chunk and in its last step."""

    def __init__(self, encoder: Encoder, horizon: int) -> None:
        super().__init__()
        self.encoder, self.horizon = encoder, horizon
        inputs, self.shape = encoder.chunk_input_size(horizon), (2, encoder.layout.observation_dim)
        self.input_scale, self.change_scale = Standardise(inputs), Standardise(*self.shape)
        self.layers = nn.Sequential(Waves(inputs, _WIDTH, frequency=1))
        for _ in range(2):
            self.layers.extend([nn.Linear(_WIDTH, _WIDTH), nn.LayerNorm(_WIDTH), nn.SiLU()])
        self.layers.append(nn.Linear(_WIDTH, self.shape[0] * self.shape[1]))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.unflatten(self.layers(self.input_scale(inputs)), 1, self.shape)

    @torch.inference_mode()
    def look_ahead(self, at: Situations, chunks: Array) -> Array:
        """(B, K, F) the inputs of each (B, K, H, A) candidate, then the features of where it leads."""
        inputs = self.encoder.chunk_inputs(at, chunks)
        rows = torch.split(tensor(inputs.reshape(-1, inputs.shape[2]), self.device), _MOST_ROWS)
        changes = self.change_scale.undo(torch.cat(list(map(self, rows)))).cpu().numpy()
        after = np.repeat(at.observations, chunks.shape[1], axis=0) + changes[:, 0]
        foreseen = self.encoder.state_inputs(Situations(after, after - changes[:, 1]))
        return np.concatenate([inputs, foreseen.reshape(*inputs.shape[:2], -1)], axis=2)

    def learn(self, episodes: Episodes, most_updates: int, seed: int) -> None:
        """Go on from what it knows. Episodes that are no longer than a chunk teach it nothing."""
        inputs, changes = (
            tensor(table, self.device) for table in self._lessons(episodes.sample(_MOST_FRAMES))
        )
        fresh = not self.input_scale.mean.any()
        if len(inputs) < 2:
            self.change_scale.deviation *= not fresh  # it then foresees that nothing changes
            return
        if fresh:
            self.input_scale.fit(inputs)
            self.change_scale.fit(changes)
        changes, updates = self.change_scale(changes), min(len(inputs) // 20 + 1, most_updates)
        descent = Descent(self, updates, learning_rate=3e-3, weight_decay=0.01, second_order=True)
        with bar("Learning where chunks lead", updates) as advance:
            for rows in generator(seed, "foresight").integers(len(inputs), size=(updates, _BATCH)):
                descent.step(smooth_l1_loss(self(inputs[rows]), changes[rows], beta=0.1))
                advance(1)
        self.zero_grad()

    def _lessons(self, episodes: Episodes) -> tuple[Array, Array]:
        """The commands sent from every frame are a chunk, wherever the decisions fell."""
        frames, seen = np.flatnonzero(episodes.remaining > self.horizon), episodes.observations
        chunks = episodes.actions[frames[:, None, None] + np.arange(self.horizon)]
        changes = seen[frames + self.horizon, None] - seen[frames[:, None] + np.array([0, self.horizon - 1])]
        changes[..., self.encoder.angles] = wrap(changes[..., self.encoder.angles])
        return self.encoder.chunk_inputs(Situations.at(episodes, frames), chunks)[:, 0], changes
