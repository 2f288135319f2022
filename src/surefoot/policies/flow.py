"""The flow head: a small flow-matching network (Lipman et al., 2023).

A chunk x₁, taken relative to the action that stays put, is joined to noise x₀ by xₜ = (1 − t)·x₀ + t·x₁.
The network learns the velocity x₁ − x₀, and Euler steps along it turn noise into a chunk.
"""

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.base.draws import Draws
from surefoot.base.networks import Network, SineLayer, Standardise, tensor
from surefoot.episodes.observations import PREVIOUS, STATE, Observation
from surefoot.features.encoder import Encoder
from surefoot.features.goals import in_hindsight
from surefoot.policies.policy import FlowSettings, Policy, Proposal, Request


class FlowHead(Network, Policy):
    settings: FlowSettings
    joins = trainable = True

    def __init__(self, settings: FlowSettings, encoder: Encoder) -> None:
        super().__init__()
        self.settings, self.encoder = settings, encoder
        self.shape = settings.length, encoder.layout.action_dim
        inputs, size, width = encoder.state_input_size, self.shape[0] * self.shape[1], settings.width
        self.input_scale, self.chunk_scale = Standardise(inputs), Standardise(*self.shape)
        self.context = nn.Sequential(SineLayer(inputs, width, frequency=2), nn.Linear(width, width))
        self.entry = nn.Linear(size + 1, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(settings.blocks)
        )
        self.exit = nn.Linear(width, size)

    def velocity(self, context: Tensor, chunks: Tensor, time: Tensor) -> Tensor:
        hidden = context + self.entry(torch.cat([chunks.flatten(-2), 4 * time - 2], dim=-1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return torch.unflatten(self.exit(hidden), -1, self.shape)

    @torch.inference_mode()
    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        context = self.context(self.input_scale(tensor(self.encoder.state_inputs(observation), self.device)))[
            :, None
        ]
        chunks = self.settings.temperature * tensor(
            draws.normal("flow", request.count, *self.shape), self.device
        )
        steps, fixed = self.settings.euler_steps, 0 if request.opening is None else request.opening.shape[1]
        noise, known = chunks[:, :, :fixed].clone(), torch.zeros_like(chunks[:, :1])
        if request.opening is not None:  # those steps keep to their own straight path, as in inpainting
            opening = self.encoder.relative(observation[STATE], request.opening[:, None])
            known[:, :, :fixed] = tensor(opening, self.device)
            known = self.chunk_scale(known)
        for step in range(steps):
            time = chunks.new_full((len(chunks), request.count, 1), step / steps)
            chunks += self.velocity(context, chunks, time) / steps
            if fixed:
                chunks[:, :, :fixed] = torch.lerp(noise, known[:, :, :fixed], (step + 1) / steps)
        relative = self.chunk_scale.undo(chunks)[:, :, : request.length].cpu().numpy()
        return Proposal.of(self.encoder.absolute(observation[STATE], relative))

    @property
    def recorded_length(self) -> int:
        """The recorded steps that a chunk spans."""
        return int((self.settings.length - 1) * self.settings.pace) + 2

    def begin(self, batch: Observation) -> None:
        inputs, chunks, _ = self._lesson(batch)
        self.input_scale.fit(inputs)
        self.chunk_scale.fit(chunks)

    def loss(self, batch: Observation) -> Tensor:
        """(B,) the squared errors of the velocity."""
        (inputs, chunks, weights), rng = self._lesson(batch), np.random.default_rng(batch["seed"])
        chunks = self.chunk_scale(chunks)
        noise = tensor(rng.standard_normal(chunks.shape, np.float32), self.device)
        time = tensor(rng.random((len(chunks), 1)), self.device)
        between = torch.lerp(noise, chunks, time[..., None])
        errors: Tensor = self.velocity(self.context(self.input_scale(inputs)), between, time) - (
            chunks - noise
        )
        return (errors.square().mean(dim=-1) * weights).sum(dim=1) / weights.sum(dim=1).mean()

    def _lesson(self, batch: Observation) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs, chunks, and the weight of each step: the first matter most, since they are played."""
        encoder, length, recorded = self.encoder, self.settings.length, batch["chunks"]
        inputs = encoder.state_inputs(batch)
        if encoder.goal:
            goals = in_hindsight(encoder.goal, batch[STATE], batch[PREVIOUS], batch["reached"])
            np.copyto(inputs[:, -goals.shape[1] :], goals, where=batch["followed"][:, None])
        parts, steps = np.modf(np.arange(length) * self.settings.pace)
        steps = steps.astype(int)
        paced = recorded[:, steps] + parts[:, None] * (recorded[:, steps + 1] - recorded[:, steps])
        chunks = encoder.relative(batch[STATE], paced[:, None])[:, 0]
        weights = batch["mask"][:, steps] / (2 + np.arange(length))
        return tensor(inputs, self.device), tensor(chunks, self.device), tensor(weights, self.device)
