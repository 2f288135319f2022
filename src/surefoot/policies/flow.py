"""The flow head: a small flow-matching network (Lipman et al., 2023).

A chunk x₁, taken relative to the action that stays put, is joined to noise x₀ by xₜ = (1 − t)·x₀ + t·x₁.
The network learns the velocity x₁ − x₀, and Euler steps along it turn noise into a chunk.
"""

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.base.draws import Draws, generator
from surefoot.base.networks import Descent, Network, Standardise, pick_device, seeded, tensor
from surefoot.base.progress import bar
from surefoot.base.types import Array, Weights
from surefoot.encoding.encoder import Encoder, Situations
from surefoot.episodes.model import Episodes
from surefoot.episodes.windows import Plans
from surefoot.policies.proposer import FlowSettings, Proposal, Request

_BATCH = 256
_MOST_UPDATES = 20_000
_SCALING_FRAMES = 50_000


class FlowHead(Network):
    joins = True

    def __init__(self, settings: FlowSettings, encoder: Encoder, inputs: int) -> None:
        super().__init__()
        self.settings, self.encoder = settings, encoder
        self.shape = settings.length, encoder.layout.action_dim
        size, width = self.shape[0] * self.shape[1], settings.width
        self.input_scale, self.chunk_scale = Standardise(inputs), Standardise(*self.shape)
        self.context = nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width))
        self.entry = nn.Linear(size + 1, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(settings.blocks)
        )
        self.exit = nn.Linear(width, size)

    @classmethod
    def restore(cls, settings: FlowSettings, encoder: Encoder, weights: Weights, device: str) -> "FlowHead":
        with seeded(0):
            head = cls(settings, encoder, len(weights["input_scale.mean"]))
        head.load(weights)
        return head.to(pick_device(device))

    def without(self, observations: Array) -> "FlowHead":
        return self

    def velocity(self, context: Tensor, chunks: Tensor, time: Tensor) -> Tensor:
        hidden = context + self.entry(torch.cat([chunks.flatten(-2), 4 * time - 2], dim=-1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return torch.unflatten(self.exit(hidden), -1, self.shape)

    @torch.inference_mode()
    def propose(self, at: Situations, request: Request, draws: Draws) -> Proposal:
        context = self.context(self.input_scale(tensor(self.encoder.policy_inputs(at), self.device)))[:, None]
        chunks = tensor(draws.normal("flow", request.count, *self.shape), self.device)
        anchors, steps = (
            self.encoder.actions.anchor(at.observations)[:, None, None],
            self.settings.euler_steps,
        )
        fixed = 0 if request.opening is None else request.opening.shape[1]
        noise, known = chunks[:, :, :fixed].clone(), torch.zeros_like(chunks[:, :1])
        if request.opening is not None:  # those steps keep to their own straight path, as in inpainting
            known[:, :, :fixed] = tensor(request.opening[:, None] - anchors, self.device)
            known = self.chunk_scale(known)
        for step in range(steps):
            time = chunks.new_full((len(at), request.count, 1), step / steps)
            chunks += self.velocity(context, chunks, time) / steps
            chunks[:, :, :fixed] = torch.lerp(noise, known[:, :, :fixed], (step + 1) / steps)
        relative = self.chunk_scale.undo(chunks)[:, :, : request.length].cpu().numpy()
        return Proposal(relative + anchors, np.full((len(at), request.count), -1))


def fit_flow(
    episodes: Episodes, encoder: Encoder, settings: FlowSettings, seed: int, device: str
) -> FlowHead:
    updates = settings.updates or int(np.clip(episodes.frames, 2_000, _MOST_UPDATES))
    rng, where, plans = generator(seed, "flow"), pick_device(device), Plans.of(episodes)
    inputs = encoder.policy_inputs(Situations(episodes.observations, episodes.previous))
    anchors = encoder.actions.anchor(episodes.observations)[:, None]

    def draw(count: int) -> tuple[Tensor, Tensor, Tensor]:
        frames = rng.integers(episodes.frames, size=count)
        chunks, real = plans.chunks(frames, settings.length)
        return tensor(inputs[frames], where), tensor(chunks - anchors[frames], where), tensor(real, where)

    with seeded(seed):
        head = FlowHead(settings.but(updates=updates), encoder, inputs.shape[1]).to(where)
    seen, chunks, _ = draw(_SCALING_FRAMES)
    head.input_scale.fit(seen)
    head.chunk_scale.fit(chunks)

    descent = Descent(head, updates, learning_rate=2e-3, weight_decay=0.01)
    with bar("Fitting the flow head", updates) as advance:
        for _ in range(updates):
            seen, chunks, real = draw(_BATCH)
            chunks = head.chunk_scale(chunks)
            noise = tensor(rng.standard_normal(chunks.shape, np.float32), where)
            time = tensor(rng.random((_BATCH, 1)), where)
            between = torch.lerp(noise, chunks, time[..., None])
            errors = head.velocity(head.context(head.input_scale(seen)), between, time) - (chunks - noise)
            descent.step((errors.square().mean(dim=-1) * real).sum() / real.sum())
            advance(1)
    return head.cpu()
