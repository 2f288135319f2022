"""The failure alarm. It sounds once the stated probability falls below a threshold, and stays on.

A false alarm is one in an episode that goes on to succeed. The threshold is an order statistic of held-out
successes' lowest probabilities, so its rate needs no assumption about their distribution (Wilks, 1941).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.critics.settings import Alarm
from surefoot.episodes.model import Episodes

FALSE_ALARMS = 0.05
_CONFIDENCE = 0.9  # that the true rate is no more than the one asked for


@dataclass(frozen=True)
class Warnings:
    """How an alarm did. A failure that it misses counts as a lead of 0."""

    false_alarms: float | None  # of the successes
    recall: float | None  # of the failures
    lead_steps: float | None  # the mean, before the end of a failure

    @classmethod
    def of(cls, sounded: Array, episodes: Episodes) -> "Warnings":
        """`sounded` has the step at which it went off in each episode, or infinity."""
        leads, won = np.maximum(episodes.lengths - sounded, 0), episodes.succeeded
        return cls(
            *(float(v.mean()) if len(v) else None for v in (leads[won] > 0, leads[~won] > 0, leads[~won]))
        )


def check_false_alarms(rate: float | None) -> None:
    if rate is not None and not 0 < rate < 1:
        raise SurefootError(f"--false-alarms is a share between 0 and 1, such as 0.05 (got {rate}).")


def successes_needed(false_alarms: float) -> int:
    return int(np.ceil(np.log(1 - _CONFIDENCE) / np.log1p(-false_alarms)))


def set_alarm(stated: Array, owners: Array, episodes: Episodes, false_alarms: float) -> Alarm | None:
    """From the probability stated at each decision of held-out episodes. None if too few succeeded."""
    starts = np.searchsorted(owners, np.arange(len(episodes)))
    lowest = np.minimum.reduceat(np.nan_to_num(stated), starts)[episodes.succeeded]
    rank = np.count_nonzero(bdtr(np.arange(len(lowest)), len(lowest), false_alarms) <= 1 - _CONFIDENCE)
    if not rank:
        return None
    return Alarm(
        false_alarms=false_alarms,
        threshold=np.sort(lowest)[rank - 1],
        overdue=np.sort(episodes.lengths[episodes.succeeded])[-rank],
        seen=tuple(episode.fingerprint() for episode in episodes),
    )


def first_sounded(alarm: Alarm, stated: Array, steps: Array, owners: Array) -> Array:
    """Each episode's first step with a probability that is below the threshold or unknown; or infinity."""
    sounded = np.full(owners[-1] + 1, np.inf)
    np.minimum.at(sounded, owners, np.where(stated >= alarm.threshold, np.inf, steps))
    return sounded
