"""From games' episodes to a question dataset."""

from typing import TypeAlias

from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.critics.games.dataset import STATES, QuestionSet, own_lessons
from surefoot.workflows.inputs import AnyData, as_episodes, read_for_critic

AnyQuestions: TypeAlias = QuestionSet | AnyData


def questions(data: AnyData, *, retain: AnyQuestions | None = None, states: int | None = None) -> QuestionSet:
    """An outcome question for every decision, and up to `states` policy questions for each taught episode.

    `retain` is a teacher's episodes, or an earlier dataset whose policy questions are to be kept.
    """
    given = as_episodes(data)
    if lost := len(given) - len(played := given.without_faults()):
        announce(f"Leaving out {lost} episodes that their game broke off.")
    if retain is None:
        return QuestionSet(played, own_lessons(played), STATES if states is None else states)
    kept = as_questions(retain)
    if kept.taught is None:
        raise SurefootError(
            f"{kept.played.source} has no teacher's probabilities to retain. Give --retain the episodes that "
            "`surefoot record` wrote."
        )
    return QuestionSet(played, kept.taught, kept.states if states is None else states)


def as_questions(data: AnyQuestions) -> QuestionSet:
    found = read_for_critic(data)
    return found if isinstance(found, QuestionSet) else questions(found)
