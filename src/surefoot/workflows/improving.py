"""Improving an agent: rounds of rollout and training, within a budget of episodes.

round      0            1             2 …                    last
plays      as given     variations    chooser, exploring     chooser, greedy       each on new seeds
teaches    the chooser, which learns from every round so far                       the forecaster
"""

from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.analysis.faults import Faults
from surefoot.analysis.statistics import Interval, difference, wilson
from surefoot.base.draws import episode_seeds
from surefoot.base.errors import SurefootError
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.control.agent import Agent
from surefoot.control.workers import Workers, collect
from surefoot.critics.questions import FEWEST_EPISODES, deadline_of, labelled
from surefoot.critics.settings import Training
from surefoot.critics.trainer import updates_for
from surefoot.episodes.model import Episodes
from surefoot.workflows.choosers import NO_CHOICE, Course, offers_a_choice
from surefoot.workflows.critics import require_both_outcomes, train_and_test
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
        successes, faults = int(known.succeeded.sum()), vars(Faults.among(played))
        rate, interval = successes / len(known), wilson(successes, len(known))
        return cls(plays, len(played), rate, interval, shown(agent, known), known, **faults)

    def lead_over(self, other: "Round") -> Interval:
        return difference(self.played.succeeded, other.played.succeeded)


@dataclass(frozen=True)
class Improvement:
    episodes_used: int
    improved: bool | None  # whether a gain beyond chance was measured; None if nothing was measured
    verdict: str
    success_before: float
    success_after: float | None
    rounds: tuple[Round, ...]
    forecast: Score | None  # of the forecaster, on episodes held out from it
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

    The result is never an agent that measured worse than the one given. With `rollouts` in place of an
    environment, there is one round of training and nothing is measured.
    """
    pick_device(device)
    given = as_agent(agent, device if device != "auto" else "cpu")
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
        history.append(
            latest := Round.of(plays, player, collect(player, env, seeds, workers, candidates=False))
        )
        announce(f"Round {index}, {plays}: {latest.success_rate:.1%} of {len(latest.played)} episodes.")
    return _conclude(history, course)


def keep(history: list[Round]) -> Round:
    """The latest greedy round that beat the first and is not clearly behind another; or else the first."""
    first, *later = history
    ahead = [r for r in later if r.plays == "choosing" and r.success_rate > first.success_rate]
    return next((r for r in reversed(ahead) if all(r.lead_over(other)[1] >= 0 for other in ahead)), first)


def _next_player(history: list[Round], course: Course, last: bool) -> tuple[str, Agent]:
    given, learner = history[0].agent, course.learner(history[0].agent)
    if len(history) == 1 and not last and learner.playing.spread > given.playing.spread:
        return "varying", replace(learner, chooser=None).but(candidates=1)
    # A round whose chunks are too short for the chooser serves only as a measure.
    taught = [r.played for r in history if r.agent.playing.reach >= learner.playing.reach]
    episodes = sum(taught[1:], taught[0]) if taught else _as_log(history[0].played)
    steps = updates_for(history[-1].played.frames / learner.playing.horizon, 1 / 3, 1_000, 4_000)
    learner = course.teach(replace(learner, chooser=history[-1].agent.chooser), episodes, steps, len(history))
    if learner.playing.spread and not last:
        return "exploring", learner.but(epsilon=_EPSILON)
    return "choosing", learner


def _as_log(episodes: Episodes) -> Episodes:
    """The commands that were sent, to be cut into chunks afresh."""
    return episodes.holding(replace(episode, decisions=None) for episode in episodes)


def _conclude(history: list[Round], course: Course) -> Improvement:
    first, kept = history[0], keep(history)
    low, high = kept.lead_over(first)
    rates = f"from {first.success_rate:.1%} to {kept.success_rate:.1%}"
    if len(history) == 1:
        verdict = f"No gain: it plays as before. {NO_CHOICE}"
    elif kept is first:
        verdict = f"No gain: no round beat the agent's {first.success_rate:.1%}, so it plays as before."
    elif low <= 0:
        verdict = f"No clear gain: success went {rates}, which chance could explain. Try a larger budget."
    else:
        verdict = f"Success rose {rates}: by {100 * low:.1f} to {100 * high:.1f} points (95 % interval)."
    agent, played, forecast = kept.agent, kept.played, None
    if not agent.valid_forecaster and len(played) >= FEWEST_EPISODES:
        horizon, training = agent.playing.reach, course.training_for(agent)
        run = train_and_test(played, agent.encoder, horizon, deadline_of(played), training, course.device)
        agent, forecast = replace(agent, forecaster=run.critic), run.test
    used = sum(r.episodes for r in history)
    return Improvement(
        used, low > 0, verdict, first.success_rate, kept.success_rate, tuple(history), forecast, agent
    )


def _from_rollouts(given: Agent, episodes: Episodes, course: Course) -> Improvement:
    played = labelled(episodes)
    require_both_outcomes(played)
    given = shown(given, played)
    if not offers_a_choice(given, course.spread):
        raise SurefootError(NO_CHOICE)
    verdict = (
        "Trained a chooser, whose gain is not measured. Play it, then train and attach a forecaster on "
        "those episodes."
    )
    recorded = Round.of("recorded", given, played)
    agent = course.teach(course.learner(given), played)
    return Improvement(len(played), None, verdict, recorded.success_rate, None, (recorded,), None, agent)
