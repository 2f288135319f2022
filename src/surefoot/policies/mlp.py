"""The MLP head: an ensemble of small networks that regress one chunk, for few demonstrations.

Their mean leaves out the operator's tremor. Noise on the inputs keeps each of them smooth, and where the
scene has points, each also learns from mirrored scenes and from nudges that it must undo.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, silu, smooth_l1_loss

from surefoot.base.draws import Draws
from surefoot.base.networks import Network, Standardise, tensor
from surefoot.episodes.observations import STATE, Observation
from surefoot.features.encoder import Encoder
from surefoot.policies.policy import MlpSettings, Policy, Proposal, Request

_HUBER = 0.3  # in standard deviations


class Linears(nn.Module):
    """A linear layer for each member, on (members, B, inputs)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(torch.empty(members, rows, outputs).uniform_(-1, 1) / inputs**0.5)
            for rows in (inputs, 1)
        )

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class MlpHead(Network, Policy):
    settings: MlpSettings
    trainable = retrained = deterministic = True
    varied = second_order = False
    batch_size = 256

    def __init__(self, settings: MlpSettings, encoder: Encoder) -> None:
        super().__init__()
        self.settings, self.encoder = settings, encoder
        self.shape, members = (settings.length, encoder.layout.action_dim), settings.members
        inputs, width = encoder.state_input_size, settings.width
        self.input_scale, self.chunk_scale = Standardise(inputs), Standardise(*self.shape)
        self.layers = nn.ModuleList([Linears(members, inputs, width), Linears(members, width, width)])
        self.exit = Linears(members, width, self.shape[0] * self.shape[1])

    def forward(self, inputs: Tensor) -> Tensor:
        """(members, B, L, A) scaled chunks, from scaled inputs."""
        for layer in self.layers:
            inputs = silu(layer_norm(layer(inputs), [self.settings.width]))
        return torch.unflatten(self.exit(inputs), -1, self.shape)

    @torch.inference_mode()
    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        scaled = self(self._inputs(observation).expand(self.settings.members, -1, -1)).mean(dim=0)
        relative = self.chunk_scale.undo(scaled)[:, None, : request.length].cpu().numpy()
        return Proposal.of(self.encoder.absolute(observation[STATE], relative).repeat(request.count, axis=1))

    @property
    def recorded_length(self) -> int:
        return self.length

    def begin(self, batch: Observation) -> None:
        """Related points keep their own scales, and the hand's three commands share one."""
        self.chunk_scale.fit(tensor(self._relative(batch)["chunks"], self.device))
        if relations := self.encoder.relations:
            assert relations.scene.commands is not None
            hand = slice(relations.scene.commands, relations.scene.commands + 3)
            mean, deviation = self.chunk_scale.mean[:, hand], self.chunk_scale.deviation[:, hand]
            deviation[:] = (mean.square() + deviation.square()).mean(dim=1, keepdim=True).sqrt()
            mean.zero_()
        else:
            self.input_scale.fit(self._inputs(batch))

    def loss(self, batch: Observation) -> Tensor:
        """(B,) Huber's loss, and a gripper's squared error: its median would put off a rare switch for ever.

        Each member takes its own part of the batch. The first steps weigh most, since they are played.
        """
        settings, relations, actions = self.settings, self.encoder.relations, self.encoder.actions
        batch, rng = self._relative(batch), np.random.default_rng(batch["seed"])
        if relations:
            batch = relations.nudged(batch, rng) if settings.nudge else batch
            batch = relations.mirrored(batch, rng) if settings.mirror else batch
        inputs = self._inputs(batch)
        inputs += settings.noise * tensor(rng.standard_normal(inputs.shape, np.float32), self.device)
        chunks = self(torch.unflatten(inputs, 0, (settings.members, -1))).flatten(0, 1)
        wanted = self.chunk_scale(tensor(batch["chunks"], self.device))
        errors = chunks - wanted
        if actions.kind == "rates":  # a command at its limit says only that at least so much was wanted
            limit = np.abs([actions.low, actions.high]).max(axis=0)
            at_limit = tensor(np.sign(batch["chunks"]) * (np.abs(batch["chunks"]) >= limit), self.device)
            errors = errors * (at_limit * errors <= 0)
        losses = smooth_l1_loss(errors, torch.zeros_like(errors), beta=_HUBER, reduction="none")
        losses[..., actions.grippers] = errors[..., actions.grippers].square()
        weights = tensor(batch["mask"] / (1 + np.arange(self.length)), self.device)
        return (losses.mean(dim=2) * weights).sum(dim=1) / weights.sum(dim=1).mean()

    def _inputs(self, observation: Observation) -> Tensor:
        inputs: Tensor = self.input_scale(tensor(self.encoder.state_inputs(observation), self.device))
        return inputs

    def _relative(self, batch: Observation) -> Observation:
        return {**batch, "chunks": self.encoder.relative(batch[STATE], batch["chunks"][:, None])[:, 0]}
