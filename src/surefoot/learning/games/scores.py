"""Judging a game model's probabilities: within each task, and then equally across tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.base.balanced import Estimate, balanced_mean
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.critics.games.model import GameModel
from surefoot.critics.scores import brier_scores, by_time_alone, calibration_error, log_losses
from surefoot.critics.settings import Baselines
from surefoot.episodes.model import GAMES, Episode, Episodes
from surefoot.episodes.origins import SPLITS
from surefoot.learning.games.rules import check_episodes
from surefoot.learning.transitions import Transitions


@dataclass(frozen=True)
class Truth:
    """The real outcomes of N decisions. What is stated of them has shape (N,) or (seeds, N)."""

    outcomes: Array
    tasks: Array
    clusters: Array  # each decision's layout, which no two independent episodes share
    elapsed: Array

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "Truth":
        asked, layouts = Transitions.of(Episodes(tuple(episodes), GAMES)), [e.case.layout for e in episodes]
        clusters = np.unique(layouts, return_inverse=True)[1][asked.owners]
        return cls(asked.outcomes, asked.tasks, clusters, asked.elapsed)

    def brier(self, stated: Array, less: Array | None = None) -> Estimate:
        """The Brier score, or its paired difference from that of `less`."""
        return self._mean(brier_scores, stated, less)

    def nll(self, stated: Array, less: Array | None = None) -> Estimate:
        return self._mean(log_losses, stated, less)

    def ece(self, stated: Array) -> float:
        tasks = [self.tasks == task for task in np.unique(self.tasks)]
        errors = [
            calibration_error(row[own], self.outcomes[own]) for row in np.atleast_2d(stated) for own in tasks
        ]
        return float(np.mean(errors))

    def constant(self, baselines: Mapping[str, Baselines]) -> Array:
        """What a constant for each task states. A task with no training outcomes gets a half."""
        return np.array([baselines[task].constant if task in baselines else 0.5 for task in self.tasks])

    def by_time(self, baselines: Mapping[str, Baselines]) -> Array:
        stated = np.full(len(self.outcomes), 0.5)
        for task, own in baselines.items():
            stated[self.tasks == task] = by_time_alone(own, self.elapsed[self.tasks == task])
        return stated

    def _mean(self, loss: Callable[[Array, Array], Array], stated: Array, less: Array | None) -> Estimate:
        losses = loss(stated, self.outcomes) - (0 if less is None else loss(less, self.outcomes))
        return balanced_mean(losses, self.tasks, self.clusters)


def forecast(model: GameModel, episodes: Sequence[Episode]) -> Array:
    """The network's probability of success for each move that was played."""
    for views in {episode.case.task: episode.views for episode in episodes if episode.views}.values():
        model.settings.require_known(views)
    return Transitions.of(Episodes(tuple(episodes), GAMES)).answer(model)[:, 0]


def stated_odds(model: GameModel, episodes: Episodes) -> Array:
    """The same, as an agent states it."""
    stated = forecast(model, episodes.items)
    tasks = np.array([e.case.task for e in episodes])[episodes.owners]
    for task in np.unique(tasks):
        if known := model.experience({"task": np.array([task])}):
            own, steps = tasks == task, episodes.steps[tasks == task]
            base = stated[own] if known.skilled else known.plain_rate(steps)
            stated[own] = known.bounded(base, steps[:, None], steps, np.array(np.inf))
    return stated


def fresh_episodes(model: GameModel, given: Episodes, splits: Sequence[str]) -> Episodes:
    """Those of some splits that have an outcome, on layouts that the model has not learnt from."""
    if unknown := [split for split in splits if split not in SPLITS]:
        raise SurefootError(f"There is no split {unknown[0]!r}. Choose from {', '.join(SPLITS)}.")
    seen = set(model.settings.seen)
    fresh = [e for e in given if e.outcome.known and e.case.split in splits and e.case.place not in seen]
    if not fresh:
        raise SurefootError(
            f"{given.source} has no finished {' or '.join(splits)} episode on a layout that the model has "
            "not learnt from. Choose another --split, or play other cases."
        )
    check_episodes(given.holding(fresh))
    return given.holding(fresh)
