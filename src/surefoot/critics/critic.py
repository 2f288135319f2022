"""The critic with a numeric backbone, and its saved folder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from surefoot.base.folders import new_folder, open_folder
from surefoot.base.networks import Network, Standardise, Waves, pick_device, seeded, tensor
from surefoot.base.types import Array, Location, Weights
from surefoot.base.weights import read_weights, restoring
from surefoot.critics.foresight import Foresight
from surefoot.critics.settings import CriticSettings
from surefoot.encoding.encoder import Situations

_WEIGHTS = "best.safetensors"
_DETAIL, _DIRECT_DETAIL = 10, 0.4  # radians of the first layer's waves, for a standard deviation
_MOST_ROWS = 1024  # in one forward pass, which then stays in the cache


class Critic(Network):
    """Each candidate gets its own probability of success; they are not normalised across candidates.

    A critic with a `patience` of P steps does not read the clock. Its deadline may fall at any step, with a
    chance of 1/P, so it also tells a quick success from a slow one. That serves to choose, not to forecast.
    """

    def __init__(self, settings: CriticSettings) -> None:
        super().__init__()
        inputs = settings.encoder.chunk_input_size(settings.horizon) + settings.encoder.state_input_size
        self.settings, self.input_scale = settings, Standardise(inputs)
        self.foresight = Foresight(settings.encoder, settings.horizon)
        width = settings.width
        self.backbone = nn.Sequential(Waves(inputs + 2, width, frequency=(inputs + 2) ** 0.5))
        for _ in range(settings.layers - 1):
            self.backbone.extend([nn.Linear(width, width), nn.LayerNorm(width), nn.SiLU()])
        self.scalar = nn.Linear(width, 1)

    def begin(self, inputs: Tensor, constant: float) -> None:
        """Before any training: state the constant, and lean on what is foreseen more than on the rest.

        The fewer the features, the more densely the episodes fill them, and the finer the detail to look for.
        """
        self.input_scale.fit(inputs)
        deviation, foreseen = self.input_scale.deviation, self.settings.encoder.state_input_size
        deviation[-foreseen:] /= max(_DETAIL / foreseen, foreseen**-0.5)
        deviation[:-foreseen] /= _DIRECT_DETAIL * (len(deviation) - foreseen) ** -0.5
        nn.init.zeros_(self.scalar.weight)
        nn.init.constant_(self.scalar.bias, torch.tensor(constant).logit().item())

    def forward(self, inputs: Tensor, steps_left: Tensor) -> Tensor:
        """The logit of success for each row."""
        left = (steps_left[:, None] / self.settings.deadline).clamp(0, 1)
        if self.settings.patience:
            left = torch.full_like(left, 0.5)
        clock = [left - 0.5, torch.exp(-10 * left) / 2]  # the second magnifies the last moments
        return self.scalar(self.backbone(torch.cat([self.input_scale(inputs), *clock], dim=1)))[:, 0]  # type: ignore[no-any-return]

    @torch.inference_mode()
    def answer(self, inputs: Array, steps_left: Array) -> Array:
        """The probability of success for each row."""
        rows, left = (torch.split(tensor(values, self.device), _MOST_ROWS) for values in (inputs, steps_left))
        return torch.cat(list(map(self, rows, left))).cpu().double().sigmoid().numpy()

    def judge(self, at: Situations, steps_left: int | Array, chunks: Array) -> Array:
        """(B, K) the probability of success for each of the (B, K, L, A) candidates."""
        inputs = self.foresight.look_ahead(at, chunks[:, :, : self.settings.horizon])
        rows = inputs.reshape(-1, inputs.shape[2])
        left = np.full(len(at), steps_left).repeat(chunks.shape[1])
        return self.answer(rows, left).reshape(inputs.shape[:2])

    def forecast(self, at: Situations, step: int, deadline: int, chunks: Array) -> Array:
        """(B,) the odds to state for the (B, L, A) chunks that are played. NaN where they are not known."""
        experience, steps = self.settings.experience, np.full(len(at), step)
        if experience is None:
            return self.judge(at, deadline - step, chunks[:, None])[:, 0]
        if experience.skilled:  # by the clock that it learnt with
            base = self.judge(at, self.settings.deadline - step, chunks[:, None])[:, 0]
        else:
            base = experience.plain_rate(steps)
        return np.asarray(experience.bounded(base, at.observations, steps, np.array(deadline)))

    def but(self, **changes: Any) -> "Critic":
        """A copy with other settings."""
        return Critic.restore(self.settings.model_copy(update=changes), self.weights())

    def save(self, path: Location, overwrite: bool = False) -> None:
        with new_folder(path, "critic", self.settings, overwrite) as folder:
            save_file(self.weights(), folder / _WEIGHTS)

    @classmethod
    def restore(cls, settings: CriticSettings, weights: Weights, device: str = "cpu") -> "Critic":
        with seeded(0):
            critic = cls(settings)
        critic.load(weights)
        return critic.to(pick_device(device))


def load_critic(path: Location, device: str = "cpu") -> Critic:
    """Open a critic that `train` saved."""
    settings = open_folder(path, "critic", CriticSettings)
    with restoring(path):
        return Critic.restore(settings, read_weights(Path(path, _WEIGHTS)), device)
