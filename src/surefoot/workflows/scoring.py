"""Judging a critic's probabilities, and its alarm, on episodes that it has not learnt from."""

from dataclasses import dataclass, field
from itertools import compress
from typing import TypeAlias

import numpy as np

from surefoot.analysis.stated import Stated
from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of
from surefoot.base.statistics import Interval, clustered_mean
from surefoot.base.types import Array, Location
from surefoot.critics.alarm import FALSE_ALARMS, Warnings, first_sounded, set_alarm, successes_needed
from surefoot.critics.critic import Critic, load_critic
from surefoot.critics.questions import Questions, labelled
from surefoot.critics.scores import brier_scores, by_time_alone, calibration_error, log_losses
from surefoot.critics.settings import Alarm
from surefoot.episodes.model import Episodes
from surefoot.workflows.inputs import AnyData, as_agent, as_episodes

AnyCritic: TypeAlias = Critic | Location


@dataclass(frozen=True)
class Forecasts:
    """What is said at each of the N decisions of some episodes, by a critic and by its baselines."""

    episodes: Episodes
    owners: Array
    steps: Array
    stated: Array  # as an agent would state it: NaN where it is not known
    network: Array
    plain: Array
    constant: Array
    timed: Array

    @classmethod
    def of(cls, critic: Critic, episodes: Episodes) -> "Forecasts":
        questions, settings = Questions.of(episodes, critic), critic.settings
        owners, experience = questions.owners, settings.experience
        deadlines = np.array([episode.deadline or settings.deadline for episode in episodes])[owners]
        steps = deadlines - questions.steps_left[questions.played]
        if experience:
            questions.steps_left[questions.played] = settings.deadline - steps
        timed = plain = by_time_alone(settings.baselines, questions.elapsed(settings.deadline))
        stated = network = questions.answer(critic, questions.played)
        if experience:
            seen = np.array(
                [episodes[owner].observations[step] for owner, step in zip(owners, steps, strict=True)]
            )
            plain = experience.plain_rate(steps)
            stated = experience.bounded(network if experience.skilled else plain, seen, steps, deadlines)
        constant = np.full(len(steps), settings.baselines.constant)
        return cls(episodes, owners, steps, stated, network, plain, constant, timed)

    @property
    def outcomes(self) -> Array:
        return np.asarray(self.episodes.succeeded[self.owners], np.float32)

    @property
    def starts(self) -> Array:
        return np.searchsorted(self.owners, np.arange(len(self.episodes)))

    @property
    def known(self) -> Array:
        """What is stated, or the plain rate where nothing is."""
        return np.where(np.isnan(self.stated), self.plain, self.stated)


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
    plain_rate: bool = False  # whether it states only that, as its network showed no more skill
    unknown: int = 0  # decisions at which it stated nothing, which are scored as the plain rate
    cross_validated: bool = False
    stated: Stated | None = field(default=None, repr=False, compare=False)  # what its report draws

    @classmethod
    def of(cls, said: Forecasts, critic: Critic, left_out: int = 0, cross_validated: bool = False) -> "Score":
        episodes, stated, outcomes, settings = said.episodes, said.known, said.outcomes, critic.settings
        briers, constant, timed = (brier_scores(p, outcomes) for p in (stated, said.constant, said.timed))
        alarm = None if cross_validated else settings.alarm  # which was set for this critic alone
        threshold = alarm.threshold if alarm else None
        return cls(
            len(episodes),
            len(stated),
            float(briers.mean()),
            clustered_mean(briers, said.owners),
            float(log_losses(stated, outcomes).mean()),
            calibration_error(stated, outcomes),
            float(constant.mean()),
            float(timed.mean()),
            left_out,
            *_warnings(alarm, said),
            clustered_mean(briers - min(constant, timed, key=np.mean), said.owners),
            bool(settings.experience and not settings.experience.skilled),
            int(np.isnan(said.stated).sum()),
            cross_validated,
            Stated(
                episodes.items, stated, said.owners, said.steps, threshold, episodes.schema, episodes.source
            ),
        )


def score(critic: AnyCritic, data: AnyData, device: str = "cpu") -> Score:
    """Judge a critic, or a saved agent's forecaster, on real outcomes."""
    critic, given = as_critic(critic, device), as_episodes(data)
    fresh = unseen(critic, given)
    return Score.of(Forecasts.of(critic, fresh), critic, left_out=len(given) - len(fresh))


def with_alarm(critic: Critic, held_out: Episodes, false_alarms: float | None) -> Critic:
    """The critic with its alarm set. Too few successes leave it without, unless a rate was asked for."""
    said = Forecasts.of(critic, held_out)
    alarm = set_alarm(said.stated, said.owners, held_out, false_alarms or FALSE_ALARMS)
    if false_alarms and alarm is None:
        raise SurefootError(
            f"An alarm with {false_alarms:.1%} false alarms needs {successes_needed(false_alarms)} held-out "
            f"successes, and {held_out.source} has {held_out.succeeded.sum()}. "
            "Play more, or allow a higher rate."
        )
    return critic.but(alarm=alarm)


def unseen(critic: Critic, episodes: Episodes) -> Episodes:
    """Those with an outcome that the critic has not learnt from."""
    episodes.schema.require_sizes_of(critic.settings.encoder.layout, episodes.source, "the critic")
    seen = set(critic.settings.seen)
    if fresh := [episode for episode in labelled(episodes).own() if episode.fingerprint() not in seen]:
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


def _warnings(alarm: Alarm | None, said: Forecasts) -> tuple[Warnings | None, Warnings | None]:
    if alarm is None or not (new := ~np.isin([e.fingerprint() for e in said.episodes], alarm.seen)).any():
        return None, None
    sounded = first_sounded(alarm, said.stated, said.steps, said.owners)
    judged = said.episodes.holding(compress(said.episodes, new))
    return Warnings.of(sounded[new], judged), Warnings.of(np.full(len(judged), alarm.overdue), judged)
