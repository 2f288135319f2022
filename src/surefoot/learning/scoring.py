"""Judging a critic's probabilities, and its alarm, on episodes that it has not learnt from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TypeAlias

import numpy as np

from surefoot.base.errors import SurefootError, refuse
from surefoot.base.folders import kind_of
from surefoot.base.statistics import Interval, clustered_mean
from surefoot.base.types import Array, Location
from surefoot.critics.alarm import FALSE_ALARMS, Warnings, first_sounded, set_alarm, successes_needed
from surefoot.critics.critic import Critic
from surefoot.critics.games.model import GameModel
from surefoot.critics.saved import load_critic
from surefoot.critics.scores import brier_scores, by_time_alone, calibration_error, log_losses
from surefoot.critics.settings import Alarm
from surefoot.episodes.model import Episodes
from surefoot.learning.games.questions import AnyQuestions, QuestionSet, read_for_critic
from surefoot.learning.games.scores import Truth, forecast, fresh_episodes, stated_odds
from surefoot.learning.reliability import Stated
from surefoot.learning.transitions import Transitions, labelled
from surefoot.rollouts.inputs import as_agent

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
        asked, settings = Transitions.of(episodes, critic), critic.settings
        owners, steps, deadlines, experience = asked.owners, asked.steps, asked.deadlines, settings.experience
        if experience:  # by the clock that it learnt with
            asked = replace(asked, steps_left=settings.deadline - steps)
        timed = plain = by_time_alone(settings.baselines, 1 - asked.steps_left / settings.deadline)
        stated = network = asked.answer(critic)[:, 0]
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
            *_warnings(alarm, episodes, lambda: said.stated, said),
            clustered_mean(briers - min(constant, timed, key=np.mean), said.owners),
            bool(settings.experience and not settings.experience.skilled),
            int(np.isnan(said.stated).sum()),
            cross_validated,
            Stated(
                episodes.items, stated, said.owners, said.steps, threshold, episodes.schema, episodes.source
            ),
        )

    @classmethod
    def by_task(cls, model: GameModel, episodes: Episodes, left_out: int = 0) -> "Score":
        """Of a game model's network, with tasks weighing equally and layouts as the independent units."""
        truth, stated, settings = Truth.of(episodes.items), forecast(model, episodes.items), model.settings
        brier = truth.brier(stated)
        simple = truth.constant(settings.baselines), truth.by_time(settings.baselines)
        prior_brier, time_brier = (truth.brier(each).mean for each in simple)
        return cls(
            len(episodes),
            len(stated),
            brier.mean,
            brier.interval,
            truth.nll(stated).mean,
            truth.ece(stated),
            prior_brier,
            time_brier,
            left_out,
            *_warnings(settings.alarm, episodes, lambda: stated_odds(model, episodes), episodes),
            truth.brier(stated, simple[time_brier < prior_brier]).interval,
            stated=Stated(episodes.items, stated, episodes.owners, source=episodes.source),
        )


def score(critic: AnyCritic, data: AnyQuestions, device: str = "cpu", *, splits: Sequence[str] = ()) -> Score:
    """Judge a critic, or a saved agent's forecaster, on the real outcomes of episodes that it has not seen.

    A game model is judged on some `splits`: by default, test.
    """
    critic, given = as_critic(critic, device), read_for_critic(data)
    given = given.played if isinstance(given, QuestionSet) else given
    if isinstance(critic, GameModel):
        fresh = fresh_episodes(critic, given, splits := splits or ("test",))
        return Score.by_task(critic, fresh, sum(e.case.split in splits for e in given) - len(fresh))
    refuse("is for a game model", split=splits or None)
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
    if episodes.are_games:
        raise SurefootError(f"{episodes.source} holds a game's episodes, which only a game model can read.")
    episodes.schema.require_sizes_of(critic.settings.encoder.layout, episodes.source, "the critic")
    seen = set(critic.settings.seen)
    if fresh := [episode for episode in labelled(episodes).own() if episode.fingerprint() not in seen]:
        return episodes.holding(fresh)
    raise SurefootError(
        f"The critic learnt from every episode of {episodes.source}. Play more with another --seed."
    )


def as_critic(critic: AnyCritic, device: str = "cpu") -> Critic:
    found: Critic | None = critic if isinstance(critic, Critic) else None
    if not isinstance(critic, Critic):
        is_agent = kind_of(critic) in ("agent", "game agent")
        found = as_agent(critic, device).forecaster if is_agent else load_critic(critic, device)
    if found is None:
        raise SurefootError(
            f"{critic} is an agent with no forecaster. Give a folder that `train` or `improve` wrote."
        )
    if isinstance(found, GameModel) and found.settings.training.stage == "sft":
        raise SurefootError(
            "This model has learnt only the teacher's choices, and states no probability of success. "
            "Train it with --stage critic."
        )
    return found


def _warnings(
    alarm: Alarm | None, episodes: Episodes, stated: Callable[[], Array], decisions: Forecasts | Episodes
) -> tuple[Warnings | None, Warnings | None]:
    """`stated` gives the odds at each of the `decisions`. In a game, every frame is one."""
    if alarm is None or not (new := ~np.isin([e.fingerprint() for e in episodes], alarm.seen)).any():
        return None, None
    sounded = first_sounded(alarm, stated(), decisions.steps, decisions.owners)
    judged = episodes.holding(compress(episodes, new))
    return Warnings.of(sounded[new], judged), Warnings.of(np.full(len(judged), alarm.overdue), judged)
