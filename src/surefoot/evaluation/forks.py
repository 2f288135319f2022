"""Forks and pauses: the places where deciding too often makes a policy dither or stall."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.episodes.observations import PREVIOUS_RAW, RAW, objects
from surefoot.episodes.windows import Plans
from surefoot.features.actions import ROUTE_RADIUS, ROUTE_STEPS, Actions
from surefoot.policies.policy import Policy, Proposal, Request
from surefoot.policies.wrapped.head import as_seen

_BATCH, _SLOW_BATCH = 256, 8  # frames
_MINORITY = 0.05  # a fork is where the other routes hold at least this share
_STILL = 0.1  # of a typical step; and of a typical plan's travel, for leaving a pause


@dataclass(frozen=True)
class Windows:
    """Runs of consecutive frames, each within one episode."""

    starts: Array
    lengths: Array

    @classmethod
    def where(cls, inside: Array, episodes: Episodes) -> "Windows":
        first = inside & ((episodes.steps == 0) | ~np.roll(inside, 1))
        last = inside & ((episodes.remaining == 1) | ~np.roll(inside, -1))
        return cls(np.flatnonzero(first), np.flatnonzero(last) - np.flatnonzero(first) + 1)

    def __len__(self) -> int:
        return len(self.starts)


def probe(policy: Policy, episodes: Episodes, count: int, length: int, seed: int = 0) -> Proposal:
    """The candidates that it would offer at every frame."""
    seen = chain.from_iterable(islice(as_seen(episodes, e), len(e)) for e in episodes)
    size, answers, last = _SLOW_BATCH if policy.slow else _BATCH, [], None
    for frames in np.split(np.arange(episodes.frames), range(size, episodes.frames, size)):
        observation = episodes.observed(frames, {} if policy.reads_raw else policy.cameras or {})
        if policy.reads_raw:
            raw = objects(list(islice(seen, len(frames))))
            previous = np.where(episodes.steps[frames] == 0, raw, objects([last, *raw[:-1]]))
            observation, last = observation | {RAW: raw, PREVIOUS_RAW: previous}, raw[-1]
        answers.append(policy.propose(observation, Request(count, length), Draws.at(frames, seed)))
    return Proposal(np.concatenate([a.chunks for a in answers]), np.concatenate([a.routes for a in answers]))


def forked(proposal: Proposal, actions: Actions, observations: Array) -> Array:
    """(B,) whether the candidates split: by their tags, or else by leading nearly as far apart as ahead."""
    if proposal.routes.min() >= 0:
        majority = np.max(
            [(proposal.routes == tag).mean(axis=1) for tag in np.unique(proposal.routes)], axis=0
        )
    else:
        travel = actions.travel(observations, proposal.chunks[:, :, :ROUTE_STEPS]) * actions.route_units
        ends = travel[:, :, -1] - travel[:, :, 0]
        apart = np.linalg.norm(ends[:, :, None] - ends[:, None], axis=3)
        centres = (apart < ROUTE_RADIUS).sum(axis=2).argmax(axis=1)
        rows = np.arange(len(apart))
        far = 2 * ROUTE_RADIUS * np.maximum(np.linalg.norm(ends[rows, centres], axis=1), 1)
        majority = (apart[rows, centres] < far[:, None]).mean(axis=1)
    return np.asarray(1 - majority > _MINORITY - 1e-9)


def pauses(episodes: Episodes, actions: Actions) -> Windows:
    """Where the recordings stand still for three steps or more, and then go on."""
    chunks, _ = Plans.of(episodes).chunks(np.arange(episodes.frames), 2)
    travel = actions.travel(episodes.observations, chunks)
    speeds = np.linalg.norm((travel[:, 1] - travel[:, 0]) * actions.route_units, axis=1)
    usual = np.linalg.norm(actions.step_size * actions.route_units)
    still = Windows.where(speeds <= _STILL * usual, episodes)
    kept = (still.lengths >= 3) & (still.lengths < episodes.remaining[still.starts])
    return Windows(still.starts[kept], still.lengths[kept])


def steps_to_leave(chunks: Array, actions: Actions, observations: Array) -> Array:
    """(B,) the steps that must be played for a quarter of the (B, K, L, A) candidates to get moving."""
    travel = actions.travel(observations, chunks)
    gone = np.linalg.norm((travel - travel[:, :, :1]) * actions.route_units, axis=3) > _STILL
    steps = np.where(gone.any(axis=2), gone.argmax(axis=2) + 1, chunks.shape[2])
    return np.asarray(np.quantile(steps, 0.25, axis=1))
