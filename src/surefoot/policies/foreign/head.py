"""A foreign policy as a proposer."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Weights
from surefoot.encoding.encoder import Situations
from surefoot.episodes.model import Episode, Episodes
from surefoot.policies.foreign.policy import Policy
from surefoot.policies.proposer import ForeignSettings, Proposal, Request


class ForeignHead:
    joins = False

    def __init__(self, settings: ForeignSettings, policy: Policy) -> None:
        self.settings, self.policy = settings, policy

    def tried_on(self, observation: Any) -> "ForeignHead":
        """Itself, knowing the shape of its chunks and whether they vary."""
        count = 2 if self.policy.deterministic is None else 1
        chunks = self.policy.chunks([observation], [observation], count, np.zeros(1, np.uint64))[0]
        same = (
            np.array_equal(chunks[0], chunks[-1], equal_nan=True) if count > 1 else self.policy.deterministic
        )
        return ForeignHead(self.settings.but(shape=chunks.shape[1:], deterministic=same), self.policy)

    def propose(self, at: Situations, request: Request, draws: Draws) -> Proposal:
        raw, previous = (at.raw, at.raw_previous) if at.raw else (at.observations, at.previous)
        count = 1 if self.settings.deterministic else request.count
        chunks = self.policy.chunks(raw, previous, count, draws.keys)  # type: ignore[arg-type]
        if chunks.shape[2:] != self.settings.shape:
            raise SurefootError(
                f"{self.settings.source} gave a chunk of shape {chunks.shape[2:]}, after one of "
                f"{self.settings.shape}. Its chunks must all be alike; if it has changed, wrap it again."
            )
        chunks = np.repeat(chunks[:, :, : request.length], request.count // count, axis=1)
        return Proposal(chunks.astype(np.float32), np.full(chunks.shape[:2], -1))

    def without(self, observations: Array) -> "ForeignHead":
        return self

    def weights(self) -> Weights:
        """Its own stay where they are. This stands for them, so that a changed policy is a new agent."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> Weights:
        return {"fingerprint": np.array(list(self.policy.fingerprint.encode()), np.uint8)}


def as_seen(episodes: Episodes, episode: Episode) -> Iterator[Any]:
    """An episode's frames as a policy was shown them: a vector, or a dictionary of the named features."""
    if episodes.originals and (episodes.schema.cameras or episodes.unseen_cameras):
        return episodes.originals(episode.name)
    features = [re.match(r"observation\.[^.\[]+", name) for name in episodes.schema.number_names]
    names = np.array([feature[0] if feature else "" for feature in features])
    numbers = episode.observations[:, : len(names)]
    if not all(features):
        return iter(numbers)
    keys = {key: names == name for name in names.tolist() for key in (name, name.partition(".")[2])}
    return ({key: frame[columns] for key, columns in keys.items()} for frame in numbers)
