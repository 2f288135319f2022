"""The rules that games' episodes must keep before anything learns from them."""

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.episodes.model import Episode, Episodes, Outcome
from surefoot.tasks.games.cases import check_splits


def check_episodes(episodes: Episodes) -> None:
    """Refuse all but whole episodes of one policy, on cases with no leak between their splits."""
    first, shapes = episodes[0], dict[str, tuple[object, ...]]()
    for episode in episodes:
        where = f"{episodes.source}, episode {episode.name}"
        if fault := _fault(episode):
            raise SurefootError(f"{where}: {fault}")
        assert episode.decisions is not None
        assert episode.views is not None
        episode.decisions.check_chances(where)
        if episode.policy != first.policy:
            raise SurefootError(
                f"{where}: all outcomes must come from one continuation policy, but {episode.policy} played "
                f"it and {first.policy} played {first.name}. Keep each policy's episodes apart."
            )
        shape = (*episode.views.moves[0], episode.views.facts.shape[2])
        if shapes.setdefault(episode.case.task, shape) != shape:
            raise SurefootError(
                f"{where}: all games of the task {episode.case.task} must have the same moves and number of "
                "facts. Give this game a task of its own."
            )
    check_splits(episode.case for episode in episodes)


def _fault(episode: Episode) -> str | None:
    views, decisions = episode.views, episode.decisions
    if views is None or decisions is None or episode.policy is None or episode.deadline is None:
        return "it is not a game's episode. Play games with `record --cases` or `rollout --cases`."
    if not episode.outcome.known:
        return "no episode may be cut short, and this one has no outcome. Play its case again."
    whole = len(views) == len(episode) and np.array_equal(decisions.steps, np.arange(len(episode)))
    if not (whole and views.steps_left[0] == episode.deadline and (np.diff(views.steps_left) < 0).all()):
        return "every decision must be kept, in order. Play its case again."
    if episode.rewards is None or (episode.rewards[-1] > 0) != (episode.outcome is Outcome.SUCCESS):
        return f"its outcome ({episode.outcome}) must follow from its last step. Play its case again."
    if not np.array_equal(decisions.played, episode.actions[:, 0]):
        return "the move that is labelled must be the one that was played. Play its case again."
    if decisions.probabilities.shape != views.offered.shape or decisions.probabilities[~views.offered].any():
        return "only offered moves may have a probability. Play its case again."
    if views.teaching.any() and not views.are_taught():
        return "the teacher's probabilities must sum to 1 over the offered moves. Record it again."
    return None
