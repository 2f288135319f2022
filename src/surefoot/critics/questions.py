"""A robot's questions: every decision of some labelled episodes, laid out for training and scoring."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from surefoot.base.errors import SurefootError
from surefoot.base.networks import tensor
from surefoot.base.types import Array
from surefoot.critics.critic import Critic
from surefoot.critics.material import OutcomeQuestions, Part, check_chances, places
from surefoot.encoding.encoder import Situations
from surefoot.episodes.model import Decisions, Episode, Episodes, Outcome

FEWEST_EPISODES = 4  # one each to select and to test on, and two to learn from
_FOLDS = 3
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Questions(OutcomeQuestions[Critic]):
    """There is a row for each of the M candidates that had a chance."""

    inputs: Array  # (M, F)
    steps_left: Array  # (M,)

    def ask(self, critic: Critic, rows: Array) -> Iterator[tuple[Part, Tensor]]:
        inputs, steps_left = (tensor(table[rows], critic.device) for table in (self.inputs, self.steps_left))
        yield slice(None), critic(inputs, steps_left)

    def answer(self, critic: Critic, rows: Array) -> Array:
        parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
        return np.concatenate([critic.answer(self.inputs[part], self.steps_left[part]) for part in parts])

    def elapsed(self, deadline: int) -> Array:
        """(N,) the share of the time that was spent at each decision."""
        return np.asarray(1 - self.steps_left[self.played] / deadline)

    @classmethod
    def of(cls, episodes: Episodes, critic: Critic) -> "Questions":
        horizon, deadline = critic.settings.horizon, critic.settings.deadline
        total, filled = sum(_chances(episode, horizon) for episode in episodes), 0
        steps_left, played, chances = [], [], []
        for batch in episodes.batches():  # the inputs may outweigh the episodes, so they are never held twice
            frames, chunks = [], []
            for episode, start in zip(batch, np.cumsum(batch.lengths) - batch.lengths, strict=True):
                decisions = _decisions(episode, horizon, episodes.source)
                decision, candidate = np.nonzero(decisions.probabilities)
                frames.append(start + decisions.steps[decision])
                chunks.append(decisions.candidates[decision, candidate, None, :horizon])
                steps_left.append((episode.deadline or deadline) - decisions.steps[decision])
                played.append(candidate == decisions.played[decision])
                chances.append((np.bincount(decision), decisions.probabilities[decision, candidate]))
            at = Situations.at(batch, np.concatenate(frames))
            part = critic.foresight.look_ahead(at, np.concatenate(chunks))
            if not filled:
                inputs = np.empty((total, part.shape[2]), np.float32)
            inputs[filled : filled + len(part)] = part[:, 0]
            filled += len(part)
        counts = np.concatenate([count for count, _ in chances])
        possible = np.arange(counts.max()) < counts[:, None]
        rows, probabilities = np.zeros(possible.shape, np.int64), np.zeros(possible.shape, np.float32)
        rows[possible], probabilities[possible] = (
            np.arange(counts.sum()),
            np.concatenate([p for _, p in chances]),
        )
        owners, remaining = places([len(count) for count, _ in chances])
        return cls(
            inputs=inputs,
            steps_left=np.concatenate(steps_left),
            played=np.flatnonzero(np.concatenate(played)),
            rows=rows,
            probabilities=probabilities,
            outcomes=episodes.succeeded[owners].astype(np.float32),
            remaining=remaining,
            owners=owners,
            tasks=np.zeros_like(owners),
        )


def labelled(episodes: Episodes) -> Episodes:
    """The episodes that have an outcome. One that was cut short is never taken for a failure."""
    if episodes.are_games:
        raise SurefootError(f"{episodes.source} holds a game's episodes, which only a game model can read.")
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


def _chances(episode: Episode, horizon: int) -> int:
    """How many candidates had a chance."""
    decisions = episode.decisions
    return int(np.count_nonzero(decisions.probabilities)) if decisions else -(-len(episode) // horizon)


def _decisions(episode: Episode, horizon: int, source: str) -> Decisions:
    if (decisions := episode.decisions) is None:
        return _reconstructed(episode, horizon)
    where, chances = f"{source}, episode {episode.name}", decisions.probabilities
    if decisions.candidates.shape[2] < horizon:
        raise SurefootError(
            f"{where} has chunks of {decisions.candidates.shape[2]} steps, and the critic reads {horizon}. "
            f"Use episodes played with --horizon {horizon}."
        )
    check_chances(decisions, where)
    return replace(decisions, probabilities=chances / chances.sum(axis=1, keepdims=True))


def _reconstructed(episode: Episode, horizon: int) -> Decisions:
    """A plain log as one forced decision every `horizon` steps.

    The last one is moved back to hold a whole chunk, as padding would give away that the episode ends.
    """
    steps = np.minimum(np.arange(0, len(episode), horizon), max(len(episode) - horizon, 0))
    chunks = episode.actions[np.minimum(steps[:, None] + np.arange(horizon), len(episode) - 1)]
    zeros = np.zeros(len(steps), np.int64)
    return Decisions(steps, chunks[:, None], np.ones((len(steps), 1)), zeros, zeros - 1, zeros * np.nan)
