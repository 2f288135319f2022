"""Judging a critic's probabilities, and its alarm, on episodes that it has not learnt from."""

from dataclasses import dataclass, field
from itertools import compress
from typing import TypeAlias

import numpy as np

from surefoot.analysis.stated import Stated
from surefoot.analysis.statistics import Interval, clustered_mean
from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of
from surefoot.base.types import Array, Location
from surefoot.critics.alarm import FALSE_ALARMS, Warnings, first_sounded, set_alarm, successes_needed
from surefoot.critics.critic import Critic, load_critic
from surefoot.critics.questions import Questions, labelled
from surefoot.critics.scores import brier_scores, by_time_alone, calibration_error, log_losses
from surefoot.episodes.model import Episodes
from surefoot.workflows.inputs import AnyData, as_agent, as_episodes

AnyCritic: TypeAlias = Critic | Location


@dataclass(frozen=True)
class Score:
    """Means over decisions. A Brier score is 2·(p − y)², so always saying a half scores 0.5."""

    episodes: int
    decisions: int
    brier: float
    brier_interval: Interval | None
    nll: float
    ece: float
    prior_brier: float  # of the training episodes' success rate
    time_brier: float  # of their success rate by the time elapsed
    left_out: int  # episodes that the critic learnt from, or that have no outcome
    alarm: Warnings | None = None  # on the episodes that it was not set on
    time_alarm: Warnings | None = None  # of one that sounds when an episode has run too long
    gap_interval: Interval | None = None  # for its Brier score less the better baseline's, paired
    stated: Stated | None = field(default=None, repr=False, compare=False)  # what its report draws


def score(critic: AnyCritic, data: AnyData, device: str = "cpu") -> Score:
    """Judge a critic, or a saved agent's forecaster, on real outcomes."""
    critic, given = as_critic(critic, device), as_episodes(data)
    fresh, settings = unseen(critic, given), critic.settings
    questions, stated = _asked(critic, fresh)
    outcomes, briers = questions.outcomes, brier_scores(stated, questions.outcomes)
    by_time = by_time_alone(settings.baselines, questions.elapsed(settings.deadline))
    constant, timed = (brier_scores(each, outcomes) for each in (settings.baselines.constant, by_time))
    threshold = settings.alarm.threshold if settings.alarm else None
    deadlines = np.array([episode.deadline or settings.deadline for episode in fresh])
    steps = deadlines[questions.owners] - questions.steps_left[questions.played]
    return Score(
        len(fresh),
        len(questions),
        float(briers.mean()),
        clustered_mean(briers, questions.owners),
        float(log_losses(stated, outcomes).mean()),
        calibration_error(stated, outcomes),
        float(constant.mean()),
        float(timed.mean()),
        len(given) - len(fresh),
        *_warnings(critic, fresh, stated, steps, questions.owners),
        clustered_mean(briers - min(constant, timed, key=np.mean), questions.owners),
        Stated(fresh.items, stated, questions.owners, steps, threshold, fresh.schema, fresh.source),
    )


def with_alarm(critic: Critic, held_out: Episodes, false_alarms: float | None) -> Critic:
    """The critic with its alarm set. Too few successes leave it without, unless a rate was asked for."""
    questions, stated = _asked(critic, held_out)
    alarm = set_alarm(stated, questions.owners, held_out, false_alarms or FALSE_ALARMS)
    if false_alarms and alarm is None:
        raise SurefootError(
            f"An alarm with {false_alarms:.1%} false alarms needs {successes_needed(false_alarms)} held-out "
            f"successes, and {held_out.source} has {held_out.succeeded.sum()}. "
            "Play more, or allow a higher rate."
        )
    return Critic.restore(critic.settings.but(alarm=alarm), critic.weights())


def unseen(critic: Critic, episodes: Episodes) -> Episodes:
    """Those with an outcome that the critic has not learnt from."""
    episodes.schema.require_sizes_of(critic.settings.encoder.layout, episodes.source, "the critic")
    seen = set(critic.settings.seen)
    if fresh := [episode for episode in labelled(episodes) if episode.fingerprint() not in seen]:
        return episodes.holding(fresh)
    raise SurefootError(
        f"The critic learnt from every episode of {episodes.source}. Play more with another --seed."
    )


def as_critic(critic: AnyCritic, device: str = "cpu") -> Critic:
    if isinstance(critic, Critic):
        return critic
    if kind_of(critic) != "agent":
        return load_critic(critic, device)
    if forecaster := as_agent(critic, device).forecaster:
        return forecaster
    raise SurefootError(
        f"{critic} is an agent with no forecaster. Give a folder that `train` or `improve` wrote."
    )


def _asked(critic: Critic, episodes: Episodes) -> tuple[Questions, Array]:
    questions = Questions.of(episodes, critic)
    return questions, questions.answer(critic, questions.played)


def _warnings(
    critic: Critic, episodes: Episodes, stated: Array, steps: Array, owners: Array
) -> tuple[Warnings | None, Warnings | None]:
    alarm = critic.settings.alarm
    if (
        alarm is None
        or not (new := ~np.isin([episode.fingerprint() for episode in episodes], alarm.seen)).any()
    ):
        return None, None
    sounded, judged = first_sounded(alarm, stated, steps, owners), episodes.holding(compress(episodes, new))
    return Warnings.of(sounded[new], judged), Warnings.of(np.full(len(judged), alarm.overdue), judged)
