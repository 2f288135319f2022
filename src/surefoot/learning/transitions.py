"""Transitions: every decision of some labelled episodes, laid out for training and scoring."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from torch import Tensor

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.critics.critic import Critic, Part
from surefoot.episodes.model import Decisions, Episode, Episodes, Outcome
from surefoot.episodes.observations import Observation, join, take

FEWEST_EPISODES = 4  # one each to select and to test on, and two to learn from
_FOLDS = 3
_ROWS_AT_ONCE, _FILMED_ROWS_AT_ONCE = 2**16, 256


@dataclass(frozen=True)
class Transitions:
    """N decisions, episode after episode, each with the K candidates that had a chance.

    The observation and the candidates are as the critic has encoded them. The played one comes first.
    """

    observation: Observation
    candidates: Array  # (N, K, …)
    probabilities: Array  # (N, K) their recorded chances, padded with 0
    steps: Array  # (N,) the frame of each decision
    steps_left: Array  # (N,)
    deadlines: Array  # (N,)
    outcomes: Array  # (N,) 1 if the episode succeeded
    remaining: Array  # (N,) the decisions left in the episode, counting this one
    owners: Array  # (N,) the episode's index
    tasks: Array  # (N,)
    discount: float = 1.0  # of a TD target, for each decision
    unfinished: Array | None = None  # (N,) whether TD takes the episode to go on

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def elapsed(self) -> Array:
        """(N,) the share of its episode's time that was spent at each decision."""
        return np.asarray(1 - self.steps_left / self.deadlines)

    def ask(self, critic: Critic, decisions: Array) -> Iterator[tuple[Part, Tensor]]:
        """The logits of the candidates that were played, a microbatch at a time."""
        for part, logits in critic.microbatches(*self._inputs(decisions, 1)):
            yield part, logits[:, 0]

    def answer(self, critic: Critic, decisions: Array | None = None, count: int | None = 1) -> Array:
        """(n, count) the probabilities of success of the first candidates, with no gradient."""
        decisions = np.arange(len(self)) if decisions is None else decisions
        size = _FILMED_ROWS_AT_ONCE if critic.cameras else _ROWS_AT_ONCE
        parts = np.split(decisions, range(size, len(decisions), size))
        return np.asarray(expit(np.concatenate([critic.infer(*self._inputs(part, count)) for part in parts])))

    def _inputs(self, decisions: Array, count: int | None) -> tuple[Observation, Array, Array]:
        return (
            take(self.observation, decisions),
            self.candidates[decisions, :count],
            self.steps_left[decisions],
        )

    @classmethod
    def of(cls, episodes: Episodes, critic: Critic | None = None) -> "Transitions":
        """Without a critic, nothing is encoded, and each episode must have its own decisions and deadline."""
        horizon, deadline = (critic.settings.horizon, critic.settings.deadline) if critic else (1, 0)
        taken = [_decisions(episode, horizon, episodes.source) for episode in episodes]
        counts = [len(each.steps) for each in taken]
        width = max(np.count_nonzero(each.probabilities, axis=1).max() for each in taken)
        chances, seen, filled, queue = [], [], 0, iter(taken)
        for (
            batch
        ) in episodes.batches():  # what is encoded may outweigh the episodes, so it is never held twice
            own = [next(queue) for _ in batch]
            starts = np.cumsum(batch.lengths) - batch.lengths
            observation: Observation = batch.observed(
                np.concatenate([s + each.steps for s, each in zip(starts, own, strict=True)])
            )
            chunks, odds = map(
                np.concatenate, zip(*(_likely(each, width, horizon) for each in own), strict=True)
            )
            observation, part = critic.encode(observation, chunks) if critic else (observation, chunks)
            if not filled:
                candidates = np.empty((sum(counts), *part.shape[1:]), np.float32)
            candidates[filled : filled + len(part)] = part
            filled += len(part)
            chances.append(odds)
            seen.append(observation)
        owners, steps = (
            np.repeat(np.arange(len(counts)), counts),
            np.concatenate([each.steps for each in taken]),
        )
        deadlines, observed = (
            np.array([episode.deadline or deadline for episode in episodes])[owners],
            join(seen),
        )
        if critic and critic.cameras:
            decided = (np.cumsum(episodes.lengths) - episodes.lengths)[owners] + steps
            observed |= episodes.filmed(critic.cameras, np.isin(np.arange(episodes.frames), decided))
        return cls(
            observation=observed,
            candidates=candidates,
            probabilities=np.concatenate(chances),
            steps=steps,
            steps_left=episodes.observations[:, 0] if episodes.are_games else deadlines - steps,
            deadlines=deadlines,
            outcomes=episodes.succeeded[owners].astype(np.float32),
            remaining=np.cumsum(counts)[owners] - np.arange(len(owners)),
            owners=owners,
            tasks=observed["task"].astype(str) if episodes.are_games else np.zeros_like(owners),
        )


def labelled(episodes: Episodes) -> Episodes:
    """The episodes that have an outcome. One that was cut short is never taken for a failure."""
    if known := [episode for episode in episodes if episode.outcome.known]:
        return episodes.holding(known)
    raise SurefootError(
        f"No episode of {episodes.source} has an outcome, and a critic learns from successes and failures. "
        "Demonstrations cannot teach that: play the policy itself, and label each run. Use `surefoot rollout "
        "AGENT --env ENV --out DATA`, or surefoot.Recorder in your own loop. For runs that are logged "
        "already, give --outcomes FILE."
    )


def count_decisions(episodes: Episodes, horizon: int) -> int:
    """How many questions the episodes hold. Any that a critic could not learn from are refused."""
    return sum(len(_decisions(episode, horizon, episodes.source).steps) for episode in episodes)


def timed_out(episodes: Episodes) -> Array:
    """(episodes,) whether each failed for want of time."""
    late = [e.outcome is Outcome.TIMEOUT or len(e) == e.deadline for e in episodes]
    return np.asarray(late & ~episodes.succeeded)


def deadline_of(episodes: Episodes, given: int | None = None) -> int:
    longest = max(episode.deadline or len(episode) for episode in episodes)
    if given is not None and given < episodes.lengths.max():
        raise SurefootError(
            f"{episodes.source} has an episode of {episodes.lengths.max()} steps, past --deadline {given}."
        )
    return max(given or 0, longest)


def split(episodes: Episodes, rng: np.random.Generator) -> tuple[Episodes, Episodes, Episodes]:
    """Train, development and test episodes, 8 : 1 : 1, each with its share of the successes."""
    if len(episodes) < FEWEST_EPISODES:
        raise SurefootError(
            f"{episodes.source} has {len(episodes)} episodes with outcomes; a critic needs {FEWEST_EPISODES}."
        )
    order = np.lexsort((rng.random(len(episodes)), episodes.succeeded))
    count = 2 * max(len(episodes) // 10, 1)
    held = order[((np.arange(count) + 0.5) * (len(order) - 2) / count).astype(int) + 1]
    parts = np.setdiff1d(order, held), held[0::2], held[1::2]
    train, development, test = (episodes.holding(episodes[i] for i in part) for part in parts)
    return train, development, test


def folds(episodes: Episodes, rng: np.random.Generator) -> list[Array]:
    """Masks that hold out each episode once, each with its share of the successes."""
    places = np.lexsort((rng.random(len(episodes)), episodes.succeeded)).argsort()
    return [places % _FOLDS == fold for fold in range(_FOLDS)]


def require_both_outcomes(episodes: Episodes) -> None:
    if len(set(episodes.succeeded)) == 1:
        raise SurefootError(
            f"All {len(episodes)} labelled episodes of {episodes.source} are "
            f"{'successes' if episodes.succeeded[0] else 'failures'}, and a critic needs both kinds. "
            "Collect rollouts where the policy sometimes fails, with `surefoot rollout AGENT --env ENV --out "
            "DATA`, or with surefoot.Recorder in your own loop."
        )


def _likely(decisions: Decisions, width: int, horizon: int) -> tuple[Array, Array]:
    """The played candidate, then the others that had a chance, then the played one again with none."""
    chances, played = decisions.probabilities, decisions.played[:, None]
    if width == 1:
        return decisions.candidates[np.arange(len(played))[:, None], played, :horizon], np.ones(played.shape)
    chances = np.pad(
        chances / chances.sum(axis=1, keepdims=True), [(0, 0), (0, max(width - chances.shape[1], 0))]
    )
    order = np.lexsort((chances == 0, np.arange(chances.shape[1]) != played))[:, :width]
    odds = np.take_along_axis(chances, order, axis=1)
    return decisions.candidates[np.arange(len(odds))[:, None], np.where(odds, order, played), :horizon], odds


def _decisions(episode: Episode, horizon: int, source: str) -> Decisions:
    if (decisions := episode.decisions) is None:
        return _reconstructed(episode, horizon)
    where = f"{source}, episode {episode.name}"
    if decisions.candidates.shape[2] < horizon:
        raise SurefootError(
            f"{where} has chunks of {decisions.candidates.shape[2]} steps, and the critic reads {horizon}. "
            f"Use episodes played with --horizon {horizon}."
        )
    decisions.check_chances(where)
    return decisions


def _reconstructed(episode: Episode, horizon: int) -> Decisions:
    """A plain log as one forced decision every `horizon` steps.

    The last one is moved back to hold a whole chunk, as padding would give away that the episode ends.
    """
    steps = np.minimum(np.arange(0, len(episode), horizon), max(len(episode) - horizon, 0))
    chunks = episode.actions[np.minimum(steps[:, None] + np.arange(horizon), len(episode) - 1)]
    zeros = np.zeros(len(steps), np.int64)
    return Decisions(steps, chunks[:, None], np.ones((len(steps), 1)), zeros, zeros - 1, zeros * np.nan)
