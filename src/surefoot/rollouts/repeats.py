"""What seeds really did: whether episodes repeat each other, and whether two runs met the same luck."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episode, Episodes

_ROUNDING = 1e-5  # of the frames' range; it depends on an episode's place in its batch
_OPENING = 8  # frames
_MOST_COMPARED = 100  # episodes that show the range, and any luck that the frames hide


def distinct(episodes: Episodes) -> Episodes:
    """The episodes, less each that repeats an earlier one frame for frame and ends as it does.

    Those with no outcome all stay. So do all, if the same frames end in two ways: the environment then
    draws luck that its observations do not show, and equal episodes are separate trials.
    """
    judged = [episode for episode in episodes if episode.outcome.known]
    ranges = (
        np.ptp(np.c_[e.observations, e.actions], axis=0).max() for e in judged[:_MOST_COMPARED] if len(e)
    )
    kinds = _kinds(judged, slack := _ROUNDING * float(min(ranges, default=0)))
    if len(kinds) == len(judged):
        return episodes
    common = [judged[kind[0]] for kind in sorted(kinds, key=len, reverse=True)[:_MOST_COMPARED]]
    if any(_ends_otherwise(short, long, slack) for short, long in product(common, repeat=2)):
        return episodes
    firsts = {min(kind) for kind in kinds}
    places = iter(range(len(judged)))
    return episodes.holding(e for e in episodes if not e.outcome.known or next(places) in firsts)


def trials(episodes: Episodes) -> int:
    """How many episodes an interval of their success rate may count."""
    return sum(episode.outcome.known for episode in distinct(episodes))


def repeats_note(repeats: int, episodes: int) -> str | None:
    """What to say beside the interval."""
    if not repeats:
        return None
    return (
        f"{repeats} of {episodes} episodes are identical to an earlier one, so the interval counts "
        f"{episodes - repeats}. For more, have the environment draw its start from the seed of reset()."
    )


def _kinds(episodes: list[Episode], slack: float) -> list[list[int]]:
    """The indices of equal episodes. Only those whose sums are close are compared."""
    sums = [e.observations.sum(dtype=np.float64) + e.actions.sum(dtype=np.float64) for e in episodes]
    alike: dict[object, list[list[int]]] = {}
    for index in np.argsort(sums, kind="stable").tolist():
        episode = episodes[index]
        case = episode.name if episode.views else None  # a game's frames hold only its clock
        kinds = alike.setdefault((episode.outcome, len(episode), case), [])
        least = sums[index] - slack * (episode.observations.size + episode.actions.size)
        for kind in reversed(kinds):
            if sums[kind[0]] < least:
                kinds.append([index])
                break
            if _begins(episode, episodes[kind[0]], slack):
                kind.append(index)
                break
        else:
            kinds.append([index])
    return [kind for kinds in alike.values() for kind in kinds]


def _ends_otherwise(short: Episode, long: Episode, slack: float) -> bool:
    same_ending = (len(short), short.outcome) == (len(long), long.outcome)
    return len(short) <= len(long) and not same_ending and _begins(short, long, slack)


def _begins(short: Episode, long: Episode, slack: float) -> bool:
    """Whether one episode's frames are the first of the other's, in the same task."""
    pairs = (short.observations, long.observations), (short.actions, long.actions)
    return all((np.abs(own - other[: len(own)]) <= slack).all() for own, other in pairs) and (
        (short.origin, short.deadline) == (long.origin, long.deadline)
    )


@dataclass(frozen=True)
class Openings:
    """The first frames of a run's N episodes, with NaN past an episode's end."""

    observations: Array  # (N, F, O)
    actions: Array  # (N, F, A)

    @classmethod
    def of(cls, episodes: Episodes) -> "Openings":
        seen = np.full((len(episodes), _OPENING, episodes.schema.observation_dim), np.nan, np.float32)
        sent = np.full((len(episodes), _OPENING, episodes.schema.action_dim), np.nan, np.float32)
        for row, episode in enumerate(episodes):
            seen[row, : len(episode)] = episode.observations[:_OPENING]
            sent[row, : len(episode)] = episode.actions[:_OPENING]
        return cls(seen, sent)

    def match(self, other: "Openings") -> bool:
        """Whether each seed gave both runs one start, and one answer for as long as their commands agreed."""
        if self.observations.shape != other.observations.shape:
            return False
        agreed = np.logical_and.accumulate((self.actions == other.actions).all(axis=2), axis=1)
        comparable = np.c_[np.ones(len(agreed), bool), agreed[:, :-1]]
        mine, theirs = self.observations[comparable], other.observations[comparable]
        return not (np.abs(mine - theirs) > _ROUNDING * (1 + np.abs(mine))).any()
