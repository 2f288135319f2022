"""Improving an agent: rounds of rollout and training, within a budget of episodes.

round      0            1             2 …                    last
plays      as given     variations    chooser, exploring     chooser, greedy       each on new seeds
teaches    the chooser, which learns from every round so far                       the forecaster

A chooser is kept only on evidence that it helps. Otherwise the agent plays as it was given.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.analysis.faults import Faults
from surefoot.analysis.repeats import trials
from surefoot.base.draws import episode_seeds
from surefoot.base.errors import SurefootError
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.statistics import Interval, wilson
from surefoot.control.agent import Agent
from surefoot.control.workers import Workers, collect
from surefoot.critics.questions import labelled
from surefoot.critics.settings import Training
from surefoot.critics.trainer import updates_for
from surefoot.episodes.model import Episodes
from surefoot.workflows.choosers import NO_CHOICE, Course, offers_a_choice
from surefoot.workflows.critics import require_both_outcomes
from surefoot.workflows.evidence import (
    is_quicker,
    lead,
    log_favours_choosing,
    succeeds_more,
    why_a_log_cannot_tell,
)
from surefoot.workflows.forecasters import with_forecaster
from surefoot.workflows.inputs import (
    AnyAgent,
    AnyData,
    AnyEnvironment,
    as_agent,
    as_environment,
    as_episodes,
    ready_for,
    shown,
)
from surefoot.workflows.scoring import Score

LEAST_BUDGET = 12
_EPSILON = 0.2  # keeps varied candidates honest: those that the chooser overrates are not all that it sees


@dataclass(frozen=True)
class Round(Faults):
    plays: str
    episodes: int
    success_rate: float
    interval: Interval
    agent: Agent = field(repr=False)
    played: Episodes = field(repr=False)  # but for the aborted ones

    @classmethod
    def of(cls, plays: str, agent: Agent, played: Episodes) -> "Round":
        known = labelled(played)
        rate, counted, faults = float(known.succeeded.mean()), trials(known), vars(Faults.among(played))
        interval = wilson(int(known.succeeded.sum()) * counted / len(known), counted)
        return cls(plays, len(played), rate, interval, shown(agent, known), known, **faults)


@dataclass(frozen=True)
class Improvement:
    episodes_used: int
    improved: bool | None  # whether a gain was shown; if not, it plays as before. None: nothing was measured
    verdict: str
    success_before: float | None
    success_after: float | None
    rounds: tuple[Round, ...]
    forecast: Score | None  # of a new forecaster, on episodes held out from it
    agent: Agent = field(repr=False)


def improve(
    agent: AnyAgent,
    env: AnyEnvironment | None = None,
    budget: int | None = None,
    *,
    rollouts: AnyData | None = None,
    rounds: int | None = None,
    horizon: int | None = None,
    candidates: int | None = None,
    spread: float | None = None,
    delay: int | None = None,
    background: bool | None = None,
    td_n_step: int | None = None,
    td_weight: float | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: Workers = None,
) -> Improvement:
    """Give the agent a chooser and a forecaster, from at most `budget` episodes in `env`.

    It plays as it was given unless a gain is shown. With `rollouts` in place of an environment, there is one
    round of training, and the evidence must come from those.
    """
    pick_device(device)
    given = as_agent(agent, device)
    given.playing.but(horizon=horizon, candidates=candidates, spread=spread)  # refused now, not after a round
    training = Training.checked(td_n_step=td_n_step, td_weight=td_weight, seed=seed)
    course = Course(horizon, candidates, spread, training, device)
    if rollouts is not None:
        if (env, budget, rounds) != (None, None, None):
            raise SurefootError("--rollouts plays nothing, so leave out --env, --budget and --rounds.")
        return _from_rollouts(given.but(delay=delay, background=background), as_episodes(rollouts), course)
    if env is None or budget is None:
        raise SurefootError(
            "Give --env and --budget to play new episodes, or --rollouts to use recorded ones."
        )
    rounds = int(np.clip(budget // 60, 3, 7)) if rounds is None else rounds
    if rounds < 2 or budget < max(LEAST_BUDGET, 4 * rounds):
        raise SurefootError(
            f"improve needs 2 rounds or more, and a budget of at least {max(LEAST_BUDGET, 4 * rounds)} "
            f"episodes (got {rounds} and {budget})."
        )
    env = as_environment(env)
    asked = bool(spread) or None
    given = ready_for(given, env, delay=delay, background=background, spread_on_hardware=asked)
    course = course.with_defaults_for(given, env.deadline, env.hardware)
    if not offers_a_choice(given, course.spread):
        announce(f"{NO_CHOICE} Without it, the whole budget goes to the forecaster.")
        rounds = 1
    history: list[Round] = []
    for index, seeds in enumerate(np.array_split(episode_seeds(seed, "improve", budget), rounds)):
        plays, player = _next_player(history, course, index == rounds - 1) if history else ("as given", given)
        played = collect(player, env, seeds, workers, candidates=False)
        if not any(episode.outcome.known and len(episode.own()) for episode in played):
            announce(f"Round {index}, {plays}: every episode was aborted, so it counts for nothing.")
            continue
        history.append(latest := Round.of(plays, player, played))
        announce(f"Round {index}, {plays}: {latest.success_rate:.1%} of {len(latest.played)} episodes.")
    if not history:
        verdict = "No gain: every episode was aborted, so it plays as before."
        return Improvement(budget, None, verdict, None, None, (), None, given)
    return _conclude(history, course, budget)


def keep(history: list[Round]) -> tuple[Round, Episodes]:
    """The round whose agent is kept, and the episodes that show its gain; or else the first, and its own.

    Greedy rounds are tried from the latest, but for those that are clearly behind another. A round's own
    episodes may show the gain. If it did no worse than the greedy rounds together, so may all of theirs.
    """
    first, greedy = history[0], [r for r in history if r.plays == "choosing"]
    for candidate in reversed(greedy):
        if any(succeeds_more(other.played, candidate.played) for other in greedy):
            continue
        pool = _together([r.played for r in greedy])
        for shown_by in [candidate.played] + [pool] * bool(candidate.success_rate >= pool.succeeded.mean()):
            if succeeds_more(shown_by, first.played) or is_quicker(shown_by, first.played):
                return candidate, shown_by
    return first, first.played


def _next_player(history: list[Round], course: Course, last: bool) -> tuple[str, Agent]:
    given, learner = history[0].agent, course.learner(history[0].agent)
    if len(history) == 1 and not last and learner.playing.spread > given.playing.spread:
        return "varying", replace(learner, chooser=None).but(candidates=1)
    # A round whose chunks are too short for the chooser serves only as a measure.
    taught = [r.played for r in history if r.agent.playing.reach >= learner.playing.reach]
    episodes = _together(taught) if taught else _as_log(history[0].played)
    steps = updates_for(history[-1].played.frames / learner.playing.horizon, 1 / 3, 1_000, 4_000)
    learner = course.teach(replace(learner, chooser=history[-1].agent.chooser), episodes, steps, len(history))
    if learner.playing.spread and not last:
        return "exploring", learner.but(epsilon=_EPSILON)
    return "choosing", learner


def _as_log(episodes: Episodes) -> Episodes:
    """The commands that were sent, to be cut into chunks afresh."""
    return episodes.holding(replace(episode, decisions=None) for episode in episodes)


def _together(parts: list[Episodes]) -> Episodes:
    return sum(parts[1:], parts[0])


def _conclude(history: list[Round], course: Course, used: int) -> Improvement:
    first, (kept, shown_by) = history[0], keep(history)
    low, high = (100 * end for end in lead(shown_by, first.played))
    rates = f"from {first.success_rate:.1%} to {kept.success_rate:.1%}"
    among = f"(95 % interval, over the {len(shown_by)} episodes that also selected it)"
    if not offers_a_choice(first.agent, course.spread):
        verdict = f"No gain: it plays as before. {NO_CHOICE}"
    elif kept is first:
        verdict = (
            f"No gain: no round clearly beat the agent's {first.success_rate:.1%}, so it plays as before. "
            "A larger budget can show a smaller gain."
        )
    elif low > 0:
        verdict = f"Success rose {rates}: by {low:.1f} to {high:.1f} points {among}."
    else:
        verdict = (
            f"It finishes sooner, and success went {rates}: by {low:+.1f} to {high:+.1f} points {among}."
        )
    training = course.training_for(kept.agent)
    agent, forecast = with_forecaster(kept.agent, kept.played.own(), training, course.device)
    before, after = first.success_rate, kept.success_rate
    return Improvement(used, kept is not first, verdict, before, after, tuple(history), forecast, agent)


def _from_rollouts(given: Agent, episodes: Episodes, course: Course) -> Improvement:
    require_both_outcomes(labelled(episodes))
    recorded = Round.of("recorded", given, episodes)
    given, log, forecast = recorded.agent, recorded.played.own(), None
    learner, own = course.learner(given), [episode for episode in log if episode.policy == given.identity]
    if not offers_a_choice(given, None):
        doubt: str | None = "the policy gave one chunk at a time, with no --spread"
    else:
        doubt = why_a_log_cannot_tell(given, learner, log)
    if gained := doubt is None and log_favours_choosing(given, log, course):
        agent = course.teach(learner, log)
        verdict = (
            "Episodes that happened to play the chooser's picks succeeded more often, though the size of its "
            "gain is not measured. Play it, then train and attach a forecaster on those episodes."
        )
    else:
        agent = given
        verdict = (
            f"No gain: the log does not show that a chooser would help{f', as {doubt}' if doubt else ''}, so "
            "it plays as before. --env and --budget measure one by playing it."
        )
        if own:
            agent, forecast = with_forecaster(
                given, log.holding(own), course.training_for(given), course.device
            )
    used, rate = len(labelled(episodes)), recorded.success_rate
    return Improvement(used, gained or None, verdict, rate, None, (recorded,), forecast, agent)
