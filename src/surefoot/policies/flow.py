"""The flow head: a small flow-matching network (Lipman et al., 2023).

A chunk x₁, taken relative to the action that stays put, is joined to noise x₀ by xₜ = (1 − t)·x₀ + t·x₁.
The network learns the velocity x₁ − x₀, and Euler steps along it turn noise into a chunk.
"""

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.base.draws import Draws, generator
from surefoot.base.networks import Descent, Network, Standardise, Waves, pick_device, seeded, tensor
from surefoot.base.progress import bar
from surefoot.base.types import Array, Weights
from surefoot.encoding.encoder import Encoder, Situations
from surefoot.encoding.goals import in_hindsight
from surefoot.episodes.model import Episodes
from surefoot.episodes.windows import Plans
from surefoot.policies.proposer import FlowSettings, Proposal, Request

_BATCH = 512
_FEWEST_UPDATES, _MOST_UPDATES = 500, 6_000
_SCALING_FRAMES = 50_000


class FlowHead(Network):
    joins = True

    def __init__(self, settings: FlowSettings, encoder: Encoder) -> None:
        super().__init__()
        self.settings, self.encoder = settings, encoder
        self.shape = settings.length, encoder.layout.action_dim
        inputs, size, width = encoder.state_input_size, self.shape[0] * self.shape[1], settings.width
        self.input_scale, self.chunk_scale = Standardise(inputs), Standardise(*self.shape)
        self.context = nn.Sequential(Waves(inputs, width, frequency=2), nn.Linear(width, width))
        self.entry = nn.Linear(size + 1, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(settings.blocks)
        )
        self.exit = nn.Linear(width, size)

    @classmethod
    def restore(cls, settings: FlowSettings, encoder: Encoder, weights: Weights, device: str) -> "FlowHead":
        with seeded(0):
            head = cls(settings, encoder)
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
        context = self.context(self.input_scale(tensor(self.encoder.state_inputs(at), self.device)))[:, None]
        chunks = self.settings.temperature * tensor(
            draws.normal("flow", request.count, *self.shape), self.device
        )
        steps, fixed = self.settings.euler_steps, 0 if request.opening is None else request.opening.shape[1]
        noise, known = chunks[:, :, :fixed].clone(), torch.zeros_like(chunks[:, :1])
        if request.opening is not None:  # those steps keep to their own straight path, as in inpainting
            opening = self.encoder.relative(at.observations, request.opening[:, None])
            known[:, :, :fixed] = tensor(opening, self.device)
            known = self.chunk_scale(known)
        for step in range(steps):
            time = chunks.new_full((len(at), request.count, 1), step / steps)
            chunks += self.velocity(context, chunks, time) / steps
            if fixed:
                chunks[:, :, :fixed] = torch.lerp(noise, known[:, :, :fixed], (step + 1) / steps)
        relative = self.chunk_scale.undo(chunks)[:, :, : request.length].cpu().numpy()
        return Proposal(
            self.encoder.absolute(at.observations, relative), np.full((len(at), request.count), -1)
        )


def fit_flow(
    episodes: Episodes, encoder: Encoder, settings: FlowSettings, seed: int, device: str
) -> FlowHead:
    updates = settings.updates or int(np.clip(episodes.frames // 4, _FEWEST_UPDATES, _MOST_UPDATES))
    rng, where, plans = generator(seed, "flow"), pick_device(device), Plans.of(episodes)
    followed = np.array([episode.plans is None for episode in episodes])  # a teacher's plan was not played

    def draw(count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs, chunks, and the weight of each step: the first matter most, since they are played."""
        frames = rng.integers(episodes.frames, size=count)
        at, (chunks, real) = Situations.at(episodes, frames), _paced(plans, frames, settings)
        inputs = encoder.state_inputs(at)
        if encoder.goal:
            reached = episodes.observations[_goal_frames(episodes, frames, rng)]
            goals = in_hindsight(encoder.goal, at.observations, at.previous, reached)
            np.copyto(inputs[:, -goals.shape[1] :], goals, where=followed[episodes.owners[frames], None])
        chunks, weights = (
            encoder.relative(at.observations, chunks[:, None])[:, 0],
            real / (2 + np.arange(settings.length)),
        )
        return tensor(inputs, where), tensor(chunks, where), tensor(weights, where)

    with seeded(seed):
        head = FlowHead(settings.but(updates=updates), encoder).to(where)
    seen, chunks, _ = draw(_SCALING_FRAMES)
    head.input_scale.fit(seen)
    head.chunk_scale.fit(chunks)

    descent = Descent(head, updates, learning_rate=4e-3, weight_decay=0.01, second_order=True)
    with bar("Fitting the flow head", updates) as advance:
        for _ in range(updates):
            seen, chunks, weights = draw(_BATCH)
            chunks = head.chunk_scale(chunks)
            noise = tensor(rng.standard_normal(chunks.shape, np.float32), where)
            time = tensor(rng.random((_BATCH, 1)), where)
            between = torch.lerp(noise, chunks, time[..., None])
            errors = head.velocity(head.context(head.input_scale(seen)), between, time) - (chunks - noise)
            descent.step((errors.square().mean(dim=-1) * weights).sum() / weights.sum())
            advance(1)
    return head.cpu()


def _paced(plans: Plans, frames: Array, settings: FlowSettings) -> tuple[Array, Array]:
    """`plans.chunks`, with each step `pace` recorded steps after the one before."""
    parts, steps = np.modf(np.arange(settings.length) * settings.pace)
    steps = steps.astype(int)
    chunks, real = plans.chunks(frames, steps[-1] + 2)
    return chunks[:, steps] + parts[:, None] * (chunks[:, steps + 1] - chunks[:, steps]), real[:, steps]


def _goal_frames(episodes: Episodes, frames: Array, rng: np.random.Generator) -> Array:
    """For each frame, a later one to take for its goal: its episode's last, or as often, one on the way."""
    last = episodes.remaining[frames] - 1
    soon = rng.geometric(min(4 / episodes.lengths.mean(), 1), len(frames)) + 3
    return np.asarray(frames + np.where(rng.random(len(frames)) < 0.5, np.minimum(soon, last), last))
