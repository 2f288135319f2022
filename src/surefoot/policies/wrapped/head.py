"""A policy that was made elsewhere, and is never changed."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.importing import require_importable
from surefoot.base.types import Weights
from surefoot.episodes.model import Episode, Episodes
from surefoot.episodes.observations import PREVIOUS, PREVIOUS_RAW, RAW, STATE, Observation
from surefoot.policies.policy import Policy, Proposal, Request, WrappedSettings
from surefoot.policies.wrapped.source import Recorded, Source


class WrappedPolicy(Policy):
    settings: WrappedSettings
    fitted, may_fail, slow, reads_raw = False, True, True, True

    def __init__(self, settings: WrappedSettings, source: Source) -> None:
        self.settings, self.source = settings, source
        self.task, self.preset, self.batched = settings.task, settings.preset, source.batched
        self.cameras = source.cameras
        self.deterministic, self.varied = settings.deterministic, not settings.deterministic

    @property
    def recorded(self) -> Recorded | None:  # type: ignore[override]
        return self.source.recorded

    def tried_on(self, raw: Any) -> tuple[Self, int] | None:
        """It also learns whether its chunks vary."""
        if self.settings.shape:
            return None
        count = 2 if self.source.deterministic is None else 1
        chunks = self.source.chunks([raw], [raw], count, np.zeros(1, np.uint64))[0]
        same = (
            np.array_equal(chunks[0], chunks[-1], equal_nan=True) if count > 1 else self.source.deterministic
        )
        settings = self.settings.but(shape=chunks.shape[1:], deterministic=same)
        return type(self)(settings, self.source), chunks.shape[2]

    def propose(self, observation: Observation, request: Request, draws: Draws) -> Proposal:
        raw, previous = (
            list(observation[key])
            for key in ((RAW, PREVIOUS_RAW) if RAW in observation else (STATE, PREVIOUS))
        )
        count = 1 if self.deterministic else request.count
        chunks = self.source.chunks(raw, previous, count, draws.keys)
        if chunks.shape[2:] != self.settings.shape:
            raise SurefootError(
                f"{self.settings.source} gave a chunk of shape {chunks.shape[2:]}, after one of "
                f"{self.settings.shape}. Its chunks must all be alike; if it has changed, wrap it again."
            )
        chunks = np.repeat(chunks[:, :, : request.length], request.count // count, axis=1)
        return Proposal.of(chunks.astype(np.float32))

    def weights(self) -> Weights:
        """Its own stay where they are. This stands for them, so that a changed policy is a new agent."""
        return self._fingerprint

    def save_into(self, folder: Path) -> None:
        require_importable(self.settings.source)
        super().save_into(folder)

    @cached_property
    def _fingerprint(self) -> Weights:
        return {"fingerprint": np.array(list(self.source.fingerprint.encode()), np.uint8)}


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
