"""The kernel head: draw a route among the recorded frames nearby, and play its mean plan.

A frame at distance d weighs exp(−d²/2h²), and nothing beyond 3h; with none in reach, the nearest stands in.
A bandwidth that is chosen from the data keeps to the 64 nearest frames that it was judged on.
Plans are averaged within a route and never across routes, since the mean of left and right hits the post.
"""

import hashlib
from functools import cached_property

import numpy as np

from surefoot.base.draws import Draws, generator
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Weights
from surefoot.episodes.model import Episodes
from surefoot.episodes.observations import STATE, Observation
from surefoot.episodes.windows import Plans
from surefoot.features.actions import ROUTE_STEPS, running_sums
from surefoot.features.encoder import Encoder
from surefoot.policies.bandwidth import NEIGHBOURS, REACH, choose_widths
from surefoot.policies.neighbours import LARGEST, build_tree, sketch_basis, tree_order
from surefoot.policies.policy import KernelSettings, Policy, Proposal, Request
from surefoot.policies.routes import Frames, draw_plans

_ANY_ROUTE = np.empty(0, np.int64)
_HUGE = float(np.finfo(np.float32).max)


class KernelHead(Policy):
    settings: KernelSettings
    varied = False

    def __init__(
        self, settings: KernelSettings, encoder: Encoder, weights: Weights, absent: Array | None = None
    ) -> None:
        self.settings, self.encoder, self._weights = settings, encoder, weights
        self.tagged = settings.route_tags
        _check(weights, encoder)
        self.widths, points = weights["widths"], weights["points"]
        self._memory = (  # the first arguments of `draw_plans`
            tuple(build_tree(points, weights["basis"], absent)),
            tuple(weights[name] for name in Frames._fields),
            self.widths,
            int(weights["tags"].max()) + 1,
            0.0 if settings.plan == "nearest" else REACH,
            min(settings.neighbours or len(points), len(points)),
            settings.temperature,
            settings.plan == "mean",
        )

    def weights(self) -> Weights:
        return self._weights

    def fingerprint(self) -> Weights:
        return self._digest

    @cached_property
    def _digest(self) -> Weights:
        """Its weights are too many to hash again for every way of playing."""
        digest = hashlib.sha256()
        for name in sorted(self._weights):
            digest.update(self._weights[name].ravel().data)
        return {"fingerprint": np.frombuffer(digest.digest(), np.uint8)}

    def without(self, states: Array) -> "KernelHead":
        points, given = self._weights["points"], _points(self.encoder.places(states), self.widths)
        column, row = int(np.isfinite(self.widths).argmax()), f"V{points[0].nbytes}"
        alike = np.flatnonzero(np.isin(points[:, column], given[:, column]))
        absent = alike[np.isin(points[alike].view(row), given.view(row))[:, 0]]
        if len(absent) in (0, len(points)):
            return self
        return KernelHead(self.settings, self.encoder, self._weights, absent)

    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        shape, size = (len(observation[STATE]), request.count), self._weights["commands"].shape[1]
        table = self._with_slips if request.corrections else self._weights["commands"]
        plans = np.empty((*shape, request.length * table.shape[1]), np.float32)
        poses, tags = np.empty((*shape, table.shape[1] - size)), np.empty(shape, np.int64)
        held = _ANY_ROUTE if request.routes is None else request.routes
        uniforms = draws.uniform("kernel", request.count, 2)
        draw_plans(
            *self._memory, table, self.encoder.places(observation[STATE]), held, uniforms, plans, poses, tags
        )
        plans = plans.reshape(*shape, request.length, table.shape[1])
        if not request.corrections:
            return Proposal(plans, tags)
        return Proposal(plans[..., :size], tags, self._corrections(observation, poses, plans[..., size:]))

    @cached_property
    def _with_slips(self) -> Array:
        return np.hstack([self._weights["commands"], self._weights["slips"]])

    def _corrections(self, observation: Observation, poses: Array, slips: Array) -> Array:
        plant = self.encoder.actions.plant
        assert plant is not None
        # A mean of angles across their seam means nothing, so those start from the present pose.
        offsets = np.where(plant.wraps, 0, poses - observation[STATE][:, None, plant.columns])
        return running_sums(np.concatenate([offsets[:, :, None], slips], axis=2, dtype=np.float32))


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
    points = _points(places, widths)
    if not -LARGEST < points.min() <= points.max() < LARGEST:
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
    basis = sketch_basis(points)
    order = tree_order(points, basis)
    weights = {name: np.ascontiguousarray(values[order]) for name, values in by_frame.items()}
    shared = {"commands": plans.commands, "slips": slips, "widths": widths, "basis": basis}
    return KernelHead(settings, encoder, weights | shared)


def _check(weights: Weights, encoder: Encoder) -> None:
    """The compiled core checks no index, and a saved head may come from anyone."""
    count, rows, plant = len(weights["points"]), len(weights["commands"]), encoder.actions.plant
    axes, size = len(encoder.place_cameras), encoder.layout.action_dim
    posed = len(plant.columns) if plant else 0
    expected = {
        "points": ((count, axes), np.float32),
        "widths": ((axes,), np.float64),
        "basis": ((np.clip(len(weights["basis"]), 1, axes), axes), np.float32),
        "destinations": ((count, size), np.float32),
        "poses": ((count, posed), np.float32),
        "commands": ((rows, size), np.float32),
        "slips": ((rows, posed), np.float32),
    } | dict.fromkeys(("tags", "starts", "lengths"), ((count,), np.int64))
    ranges = {"tags": (-1, count), "starts": (0, rows), "lengths": (1, rows), "points": (-LARGEST, LARGEST)}
    ranges |= {"widths": (np.finfo(float).tiny, np.inf), "basis": (-LARGEST, LARGEST)}
    for name, (shape, kind) in expected.items():
        values, (least, most) = weights[name], ranges.get(name, (-_HUGE, _HUGE))
        sound = count and values.shape == shape and values.dtype == kind
        if not sound or (values.size and not least <= values.min() <= values.max() <= most):
            raise SurefootError(f"The kernel head's {name} are damaged. Fit it again.")
    partly_tagged = weights["tags"].min() < 0 <= weights["tags"].max()
    if partly_tagged or (weights["starts"] + weights["lengths"]).max() > rows:
        raise SurefootError("The kernel head's plans or tags are damaged. Fit it again.")


def _points(places: Array, widths: Array) -> Array:
    """Places in bandwidths, rounded as a query is."""
    return np.asarray(np.divide(places, widths, out=np.empty(places.shape, np.float32)))


def _tags(episodes: Episodes) -> Array:
    """(frames,) each frame's route, numbered in the alphabetical order of the tags."""
    if untagged := [episode.name for episode in episodes if episode.route is None]:
        raise SurefootError(
            f"{episodes.source}, episode {untagged[0]} has no route tag. "
            "Leave out --route-tags to find routes."
        )
    numbers = np.unique([str(episode.route) for episode in episodes], return_inverse=True)[1]
    return np.asarray(numbers[episodes.owners], np.int64)
