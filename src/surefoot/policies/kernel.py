"""The kernel head: draw a route among the recorded frames nearby, and play its mean plan.

A frame at distance d weighs exp(−d²/2h²), and nothing beyond 3h; with none in reach, the nearest stands in.
A bandwidth that is chosen from the data keeps to the 64 nearest frames that it was judged on.
Plans are averaged within a route and never across routes, since the mean of left and right hits the post.
"""

import numpy as np

from surefoot.base.draws import Draws, generator
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Weights
from surefoot.encoding.actions import ROUTE_STEPS
from surefoot.encoding.encoder import Encoder, Situations
from surefoot.episodes.model import Episodes
from surefoot.episodes.windows import Plans
from surefoot.policies.bandwidth import NEIGHBOURS, REACH, choose_widths
from surefoot.policies.neighbours import build_tree, tree_order
from surefoot.policies.proposer import KernelSettings, Proposal, Request
from surefoot.policies.routes import Frames, draw_plans


class KernelHead:
    joins = False

    def __init__(self, settings: KernelSettings, encoder: Encoder, weights: Weights) -> None:
        self.settings, self.encoder, self._weights = settings, encoder, weights
        self.widths = weights["widths"]
        self._tree = build_tree(weights["points"])
        self._frames = Frames(*(weights[name] for name in Frames._fields))
        self._with_slips = np.hstack([weights["commands"], weights["slips"]])

    def weights(self) -> Weights:
        return self._weights

    def without(self, observations: Array) -> "KernelHead":
        row = f"V{self._tree.points[0].nbytes}"
        kept = ~np.isin(self._tree.points.view(row), self._points(observations).view(row))[:, 0]
        if not kept.any():
            return self
        frames = {name: self._weights[name][kept] for name in (*Frames._fields, "points")}
        return KernelHead(self.settings, self.encoder, self._weights | frames)

    def propose(self, at: Situations, request: Request, draws: Draws) -> Proposal:
        shape, settings, frames = (len(at), request.count), self.settings, len(self._tree.points)
        table = self._with_slips if request.corrections else self._weights["commands"]
        plans = np.empty((*shape, request.length, table.shape[1]), np.float32)
        poses, tags = np.empty((*shape, self._frames.poses.shape[1])), np.empty(shape, np.int64)
        uniforms = draws.uniform("kernel", request.count, 2)
        # Evenly spaced draws: each is fair, and together they show every route that has 1/K of the mass.
        uniforms[..., 0] = (uniforms[:, :1, 0] + np.arange(request.count) / request.count) % 1
        draw_plans(
            self._tree,
            self._frames,
            table,
            self._points(at.observations),
            np.full(len(at), -1) if request.routes is None else request.routes,
            uniforms,
            0.0 if settings.plan == "nearest" else REACH,
            min(settings.neighbours or frames, frames),
            settings.temperature,
            settings.plan == "mean",
            plans,
            poses,
            tags,
        )
        chunks, slips = np.split(plans, [self.encoder.layout.action_dim], axis=-1)
        return Proposal(chunks, tags, self._corrections(at, poses, slips) if request.corrections else None)

    def _points(self, observations: Array) -> Array:
        return np.ascontiguousarray(self.encoder.places(observations) / self.widths, np.float32)

    def _corrections(self, at: Situations, poses: Array, slips: Array) -> Array:
        plant = self.encoder.actions.plant
        assert plant is not None
        # A mean of angles across their seam means nothing, so those start from the present pose.
        offsets = np.where(plant.wraps, 0, poses - at.observations[:, None, plant.columns])
        return np.cumsum(np.concatenate([offsets[:, :, None], slips], axis=2), axis=2)


def fit_kernel(episodes: Episodes, encoder: Encoder, settings: KernelSettings, seed: int) -> KernelHead:
    plans, places, plant = Plans.of(episodes), encoder.places(episodes.observations), encoder.actions.plant
    batches = np.array_split(np.arange(episodes.frames), -(-episodes.frames // 50_000))
    destinations = np.concatenate(
        [
            encoder.actions.destinations(episodes.observations[f], plans.chunks(f, ROUTE_STEPS)[0])
            for f in batches
        ]
    )
    if settings.bandwidth:
        widths = np.full(places.shape[1], settings.bandwidth)
    else:
        settings = settings.but(neighbours=settings.neighbours or NEIGHBOURS)
        widths = choose_widths(
            places, encoder.place_cameras, destinations, episodes.owners, generator(seed, "bandwidth")
        )
    points = np.ascontiguousarray(places / widths, np.float32)
    if not np.isfinite(points).all():
        raise SurefootError(f"A bandwidth of {settings.bandwidth} is too small for these observations.")

    poses = episodes.observations[:, plant.columns if plant else ()]
    slips = np.zeros((len(plans.commands), poses.shape[1]), np.float32)
    if plant:  # the motion that followed each recorded command, less what the command explains
        followed = np.array([episode.plans is None for episode in episodes])[episodes.owners]
        frames = np.flatnonzero(followed & (episodes.remaining > 1))
        moved = plant.wrapped(poses[frames + 1] - poses[frames])
        slips[plans.starts[frames]] = moved - plant.moves(episodes.actions[frames])

    tags = _tags(episodes) if settings.route_tags else np.full(episodes.frames, -1)
    by_frame = Frames(tags, destinations, poses, plans.starts, plans.lengths)._asdict() | {"points": points}
    order = tree_order(points)
    weights = {name: np.ascontiguousarray(values[order]) for name, values in by_frame.items()}
    return KernelHead(
        settings, encoder, weights | {"commands": plans.commands, "slips": slips, "widths": widths}
    )


def _tags(episodes: Episodes) -> Array:
    """(frames,) each frame's route, numbered in the alphabetical order of the tags."""
    if untagged := [episode.name for episode in episodes if episode.route is None]:
        raise SurefootError(
            f"{episodes.source}, episode {untagged[0]} has no route tag. "
            "Leave out --route-tags to find routes."
        )
    numbers = np.unique([str(episode.route) for episode in episodes], return_inverse=True)[1]
    return np.asarray(numbers[episodes.owners], np.int64)
