"""The usual critic for robots: a small network on the features of a chunk, and of where it leads."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from surefoot.base.networks import SineLayer, Standardise
from surefoot.base.types import Array
from surefoot.critics.critic import Critic, Part
from surefoot.critics.dynamics import Dynamics
from surefoot.critics.settings import CriticSettings
from surefoot.episodes.observations import Observation

_DETAIL, _DIRECT_DETAIL = 10, 0.4  # radians of the first layer's sines, for a standard deviation
_MOST_ROWS = 1024  # in one forward pass, which then stays in the cache


class NumericCritic(Critic):
    """One with a discount does not read the clock."""

    settings: CriticSettings

    def __init__(self, settings: CriticSettings) -> None:
        super().__init__(settings)
        inputs = settings.encoder.chunk_input_size(settings.horizon) + settings.encoder.state_input_size
        self.input_scale, width = Standardise(inputs), settings.width
        self.foresight = Dynamics(settings.encoder, settings.horizon)  # as its saved weights are named
        self.backbone = nn.Sequential(SineLayer(inputs + 2, width, frequency=(inputs + 2) ** 0.5))
        for _ in range(settings.layers - 1):
            self.backbone.extend([nn.Linear(width, width), nn.LayerNorm(width), nn.SiLU()])
        self.scalar = nn.Linear(width, 1)

    def begin(self, inputs: Array, constant: float) -> None:
        """Before any training: state the constant, and lean on where a chunk leads more than on the rest.

        The fewer the features, the more densely the episodes fill them, and the finer the detail to look for.
        """
        self.input_scale.fit(self.tensor(inputs))
        deviation, foreseen = self.input_scale.deviation, self.settings.encoder.state_input_size
        deviation[-foreseen:] /= max(_DETAIL / foreseen, foreseen**-0.5)
        deviation[:-foreseen] /= _DIRECT_DETAIL * (len(deviation) - foreseen) ** -0.5
        nn.init.zeros_(self.scalar.weight)
        nn.init.constant_(self.scalar.bias, torch.tensor(constant).logit().item())

    def forward(self, observation: Observation, candidates: Array, steps_left: Array) -> Tensor:
        return self._read(self.encode(observation, candidates)[1], steps_left)

    def encode(self, observation: Observation, candidates: Array) -> tuple[Observation, Array]:
        return {}, self.foresight.look_ahead(observation, candidates)

    def microbatches(
        self, observation: Observation, candidates: Array, steps_left: Array
    ) -> Iterator[tuple[Part, Tensor]]:
        size = max(_MOST_ROWS // candidates.shape[1], 1)
        for part in (slice(start, start + size) for start in range(0, len(candidates), size)):
            yield part, self._read(candidates[part], steps_left[part])

    def _read(self, inputs: Array, steps_left: Array) -> Tensor:
        left = (self.tensor(steps_left.repeat(inputs.shape[1]))[:, None] / self.settings.deadline).clamp(0, 1)
        if self.settings.patience:
            left = torch.full_like(left, 0.5)
        clock = [left - 0.5, torch.exp(-10 * left) / 2]  # the second magnifies the last moments
        rows = self.input_scale(self.tensor(inputs.reshape(-1, inputs.shape[2])))
        logits: Tensor = self.scalar(self.backbone(torch.cat([rows, *clock], dim=1)))
        return logits.view(inputs.shape[:2])
