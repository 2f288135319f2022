"""Choosing a head and its settings, by short trials that are judged on held-out episodes.

An error in copying actions says only roughly how a policy will play, so it overrules a default only when it
is clearly lower.
"""

from functools import cache
from typing import Any

import numpy as np

from surefoot.base.draws import generator
from surefoot.episodes.model import Episodes
from surefoot.episodes.windows import Plans
from surefoot.features.encoder import Encoder
from surefoot.learning.imitation import FITTING, imitate
from surefoot.policies.heads import new_network
from surefoot.policies.kernel import fit_kernel
from surefoot.policies.policy import FlowSettings, KernelSettings, MlpSettings, Policy

_CLEARLY = 0.95  # of an error
_FAR = 0.8  # for giving up the points or their mirror, which help most off the recorded paths
_HELD_OUT, _JUDGED_FRAMES, _JUDGED_STEPS, _TRIAL_FRAMES = 0.3, 1_500, 8, 50_000
UPDATES, _SHORTER, _LONGER = 2_000, 5, 3  # a trial has one member, which learns so much sooner


class Trials:
    """At least two episodes are needed."""

    def __init__(self, episodes: Episodes, seed: int, device: str) -> None:
        sample = episodes.sample(_TRIAL_FRAMES)
        episodes = sample if len(sample) > 1 else episodes
        order, cut = generator(seed, "trials").permutation(len(episodes)), int(_HELD_OUT * len(episodes)) or 1
        self._held, self._rest = (
            episodes.holding(episodes[i] for i in part) for part in np.split(order, [cut])
        )
        self._seed, self._device, self.error = seed, device, cache(self._error)

    def head(self, encoder: Encoder) -> str:
        """The MLP blurs forks, so it is taken only if the recordings are too few for a head that does not.

        That shows as a lower error, which longer training does not lower further.
        """
        rivals = {"flow": FlowSettings(updates=UPDATES), "kernel": KernelSettings()}
        errors = {name: self.error(settings, encoder) for name, settings in rivals.items()}
        rival = "kernel" if errors["kernel"] < _CLEARLY * errors["flow"] else "flow"
        short = self.error(MlpSettings(updates=UPDATES), encoder)
        if short > _CLEARLY * errors[rival]:
            return rival
        return "mlp" if self.error(MlpSettings(updates=_LONGER * UPDATES), encoder) > 0.99 * short else rival

    def tuned(self, settings: MlpSettings, encoder: Encoder, plain: Encoder) -> tuple[MlpSettings, Encoder]:
        """Less noise, longer training, no mirror, and the `plain` features, each if it is better."""
        changes: list[tuple[dict[str, Any], float]] = [
            ({"noise": settings.noise / 3}, _CLEARLY),
            ({"updates": settings.updates or _LONGER * UPDATES}, _CLEARLY),
            ({"mirror": not encoder.relations and settings.mirror}, _FAR),
        ]
        settings = settings.but(updates=settings.updates or UPDATES)
        for change, share in changes:
            if self.error(other := settings.but(**change), encoder) < share * self.error(settings, encoder):
                settings = other
        better = self.error(settings, plain) < _FAR * self.error(settings, encoder)
        return settings, plain if better else encoder

    def _error(self, settings: FlowSettings | KernelSettings | MlpSettings, encoder: Encoder) -> float:
        """The mean absolute error of a chunk's first steps, in standard deviations."""
        policy: Policy
        if isinstance(settings, KernelSettings):
            policy = fit_kernel(self._rest, encoder, settings, self._seed)
        else:
            lone = {"members": 1} if isinstance(settings, MlpSettings) else {}
            brief = settings.but(updates=(settings.updates or UPDATES) // _SHORTER + 1, **lone)
            policy = new_network(brief, encoder, self._seed, self._device)
            imitate(policy, self._rest, FITTING.but(seed=self._seed))
        held = self._held
        frames = np.arange(0, held.frames, held.frames // _JUDGED_FRAMES + 1)
        done, real = Plans.of(held).chunks(frames, _JUDGED_STEPS)
        spread = encoder.relative(held.observations[frames], done[:, None]).std(axis=(0, 1, 2))
        errors = np.abs(policy.sample(held.observed(frames), 1)[:, 0, :_JUDGED_STEPS] - done)
        return float((errors[real] / np.where(spread > 0, spread, np.inf)).mean())
