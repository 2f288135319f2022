"""Improving an agent: policy iteration, in rounds, within a budget of episodes.

    round      0            1             2 …                    last
    plays      as given     variations    chooser, exploring     chooser, greedy       each on new seeds

Evaluation. After each round, the chooser Q trains on from every episode so far. With Y the outcome, γ the
discount and π the recorded probabilities, its target at decision t is (`targets.py`):

    y(t) = γ^(T − t) · Y                       if the episode ends at T, within n decisions
    y(t) = γⁿ · Σₐ π(a) · Q(t + n, a)          otherwise

Improvement. The next round draws K chunks from the policy, and plays argmaxₖ Q(s, aₖ), or with chance ε any.

Retraining. An agent that keeps its demonstrations gets a new policy after each round, in place of a chooser
(`retraining.py`). It varies its chunks in proportion to how often it fails, and not in the last round.

Acceptance. A change is kept only on evidence that it helps (`evidence.py`). Otherwise the agent plays as it
was given. Either way, it gets a forecaster from its own episodes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.importing import adopt
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.statistics import Interval, wilson
from surefoot.base.types import Location
from surefoot.critics.settings import Training
from surefoot.episodes.model import Episodes
from surefoot.learning.config import ImproveConfig
from surefoot.learning.evidence import (
    chance_of_gain,
    gains_on,
    lead,
    log_favours_choosing,
    succeeds_more,
    why_a_log_cannot_tell,
)
from surefoot.learning.forecasters import with_forecaster
from surefoot.learning.games.training import continued
from surefoot.learning.retraining import remembering, retrain
from surefoot.learning.scoring import Score
from surefoot.learning.td import fit_critic
from surefoot.learning.trainer import updates_for
from surefoot.learning.transitions import deadline_of, labelled, require_both_outcomes, timed_out
from surefoot.rollouts.breakdowns import Breakdowns
from surefoot.rollouts.games import AnyCases
from surefoot.rollouts.inputs import (
    AnyAgent,
    AnyData,
    AnyEnvironment,
    as_agent,
    as_environment,
    as_episodes,
    ready_for,
    shown,
)
from surefoot.rollouts.repeats import trials
from surefoot.rollouts.workers import Workers, collect

LEAST_BUDGET = 12
NO_CHOICE = "This policy gives one chunk at a time, so a chooser needs --spread to vary it, say by 0.3."


@dataclass(frozen=True)
class Round(Breakdowns):
    plays: str
    episodes: int
    success_rate: float
    interval: Interval
    agent: Agent = field(repr=False)
    played: Episodes = field(repr=False)  # but for the aborted ones

    @classmethod
    def of(cls, plays: str, agent: Agent, played: Episodes) -> "Round":
        known = labelled(played)
        rate, counted, faults = float(known.succeeded.mean()), trials(known), vars(Breakdowns.among(played))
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
    cases: AnyCases | None = None,
    splits: Sequence[str] = (),
    rollouts: AnyData | None = None,
    config: ImproveConfig | Location | None = None,
    delay: int | None = None,
    background: bool | None = None,
    td_n_step: int | None = None,
    td_weight: float | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: Workers = None,
    **settings: Any,
) -> Improvement:
    """Give the agent a chooser and a forecaster, from at most `budget` episodes in `env` or on `cases`.

    With `rollouts` in place of those, there is one round of training, and the evidence must come from that
    log. Other keywords, such as `rounds`, `horizon` and `spread`, are fields of `ImproveConfig`.
    """
    pick_device(device)
    given = as_agent(agent, device)
    config = (
        config
        if isinstance(config, ImproveConfig)
        else ImproveConfig.read(config)
        if config
        else ImproveConfig()
    )
    training = config.training.model_dump(exclude_unset=True) | {"seed": seed}
    training |= {k: v for k, v in {"td_n_step": td_n_step, "td_weight": td_weight}.items() if v is not None}
    config = config.but(**settings | {"critic": settings.get("critic") and adopt(settings["critic"])})
    config = config.but(training=Training.checked(**training))
    given.playing.but(
        horizon=config.horizon, candidates=config.candidates, spread=config.spread
    )  # refused now
    if rollouts is not None:
        refuse(
            "does not go with --rollouts, which plays nothing",
            env=env,
            cases=cases,
            budget=budget,
            rounds=config.rounds,
        )
        result = _from_log(
            given.but(delay=delay, background=background), as_episodes(rollouts), config, device
        )
    elif budget is None or (env, cases) == (None, None):
        raise SurefootError(
            "Give --env and --budget to play new episodes, or --rollouts to use recorded ones."
        )
    else:
        world = as_environment(env, cases, splits or ("train", "dev") * (cases is not None), seed=seed)
        given = ready_for(
            given, world, delay=delay, background=background, spread_on_hardware=bool(config.spread) or None
        )
        config = _settled(config, given, budget, getattr(world, "deadline", 0), world.hardware)
        history, following = list[Round](), _next_policy if _retrains(given, config) else _next_player
        for index, seeds in enumerate(
            np.array_split(world.seeds(seed, "improve", budget), config.rounds or 1)
        ):
            last = index + 1 == config.rounds
            plays, player = following(history, config, device, last) if history else ("as given", given)
            played = collect(player, world, seeds, workers, candidates=False)
            if any(episode.outcome.known and len(episode.own()) for episode in played):
                history.append(latest := Round.of(plays, player, played))
                announce(
                    f"Round {index}, {plays}: {latest.success_rate:.1%} of {len(latest.played)} episodes."
                )
            else:
                announce(f"Round {index}, {plays}: every episode was aborted, so it counts for nothing.")
        result = _conclude(given, history, config, budget, device)
    noted = result.agent.history | {"improve": config.model_dump(mode="json")}
    return replace(result, agent=replace(result.agent, history=noted))


def _settled(
    config: ImproveConfig, agent: Agent, budget: int, deadline: int, hardware: bool
) -> ImproveConfig:
    """A first chooser needs chunks that differ, and to choose often. Hardware is not varied unasked."""
    size = config.retraining_episodes if _retrains(agent, config) else config.round_episodes
    usual = int(np.clip(budget // size, config.fewest_rounds, config.most_rounds))
    rounds, playing, policy = usual if config.rounds is None else config.rounds, agent.playing, agent.policy
    if rounds < 2 or budget < max(LEAST_BUDGET, 4 * rounds):
        raise SurefootError(
            f"improve needs 2 rounds or more, and a budget of at least {max(LEAST_BUDGET, 4 * rounds)} "
            f"episodes (got {rounds} and {budget})."
        )
    if _retrains(agent, config):
        agent.but(horizon=config.horizon)  # refuses one that is too long
        return config.but(rounds=rounds, spread=0 if hardware and config.spread is None else None)
    if agent.chooser is None and playing.executor == "commit" and not config.horizon:
        often = playing.horizon if policy.slow else min(playing.horizon, deadline // config.decisions)
        config = config.but(horizon=max(often, min(config.least_horizon, policy.length - playing.delay)))
    if agent.chooser is None and not (policy.varied or hardware or playing.spread) and config.spread is None:
        config = config.but(spread=config.usual_spread)
    replace(agent, forecaster=None).but(horizon=config.horizon)  # refuses one that is too long
    if not _offers_a_choice(agent, config):
        announce(f"{NO_CHOICE} Without it, the whole budget goes to the forecaster.")
        rounds = 1
    return config.but(rounds=rounds)


def _retrains(agent: Agent, config: ImproveConfig) -> bool:
    return bool(agent.demonstrations) and not (agent.chooser or config.candidates or config.critic)


def _next_policy(history: list[Round], config: ImproveConfig, device: str, last: bool) -> tuple[str, Agent]:
    first, latest = history[0], history[-1]
    training = config.training.but(seed=config.training.seed + len(history))
    agent = retrain(latest.agent, _together(history), config.but(training=training), device)
    # The same push in more actions does more harm.
    widest = config.widest_spread * min(3 / agent.layout.action_dim, 1) ** 0.5
    spread = widest * min((1 - latest.success_rate) / config.exploring_failures, 1)
    if latest.plays == "varying" and latest.success_rate < first.success_rate - config.exploring_cost:
        spread = latest.agent.playing.spread / 2
    spread = 0 if last else spread if config.spread is None else config.spread
    asked = first.agent.playing.spread_on_hardware
    agent = agent.but(horizon=config.horizon, spread=spread, spread_on_hardware=asked)
    return "varying" if spread else "retrained", agent


def _together(rounds: list[Round]) -> Episodes:
    return reduce(add, (each.played for each in rounds))


def _offers_a_choice(agent: Agent, config: ImproveConfig) -> bool:
    return (
        bool(agent.playing.spread if config.spread is None else config.spread)
        or not agent.policy.deterministic
    )


def _next_player(history: list[Round], config: ImproveConfig, device: str, last: bool) -> tuple[str, Agent]:
    given, latest = history[0].agent, history[-1]
    learner = _learner(given, config)
    if len(history) == 1 and not last and learner.playing.spread > given.playing.spread:
        return "varying", replace(learner.but(candidates=1), chooser=None)
    if given.plays_games:  # a game model learns the outcomes of one policy at a time
        return "choosing", teach(latest.agent, latest.played, config, device)
    # A round whose chunks are too short for the chooser is cut into chunks afresh, if there is no other.
    taught = [r.played for r in history if r.agent.playing.reach >= learner.playing.reach]
    taught = taught or [history[0].played.holding(replace(e, decisions=None) for e in history[0].played)]
    decisions = latest.played.frames / learner.playing.horizon
    steps = updates_for(decisions, config.updates_per_decision, config.usual_updates, config.most_updates)
    training = _training(learner, config).but(
        steps=config.training.steps or steps, seed=config.training.seed + len(history)
    )
    learner = replace(learner, chooser=latest.agent.chooser)
    learner = teach(learner, reduce(add, taught), config.but(training=training), device)
    if learner.playing.spread and not last:
        return "exploring", learner.but(epsilon=config.epsilon)
    return "choosing", learner


def _learner(agent: Agent, config: ImproveConfig) -> Agent:
    """The agent as it plays with a chooser."""
    return replace(agent, forecaster=None).but(
        horizon=config.horizon,
        candidates=None if agent.plays_games else agent.playing.candidates_for_a_chooser(config.candidates),
        spread=config.spread,
        spread_on_hardware=agent.playing.spread_on_hardware,
    )


def teach(agent: Agent, episodes: Episodes, config: ImproveConfig, device: str) -> Agent:
    """The agent with its chooser trained on. The last update is kept: log loss says little about choosing."""
    if agent.plays_games:
        return Agent.of_game(continued(agent, episodes, config.training, device), agent.playing.epsilon)
    episodes, deadline = episodes.own(), deadline_of(episodes)
    trained = fit_critic(
        episodes,
        agent.encoder,
        agent.playing.reach,
        deadline,
        _training(agent, config),
        start=agent.chooser,
        discount=config.discount or discount_for(episodes, deadline, config),
        source=config.critic or (agent.chooser.settings.source if agent.chooser else None),
        device=device,
    )
    return replace(agent, chooser=trained.model)


def discount_for(episodes: Episodes, deadline: int, config: ImproveConfig) -> float:
    """γ = exp(−timeouts' share of the failures / (span · deadline)), for each step.

    Speed pays where episodes run out of time. Where they end in accidents, it would only court more.
    """
    share = timed_out(episodes).sum() / max((~episodes.succeeded).sum(), 1)
    hurried = share >= config.fewest_timeouts and config.training.td_weight == 1
    return math.exp(-share / (config.discount_span * deadline)) if hurried else 1.0


def _training(agent: Agent, config: ImproveConfig) -> Training:
    if "td_n_step" in config.training.model_fields_set or agent.plays_games:
        return config.training
    return config.training.but(td_n_step=int(np.clip(round(config.td_span / agent.playing.horizon), 2, 8)))


def keep(history: list[Round], config: ImproveConfig) -> tuple[Round, Episodes]:
    """The round whose agent is kept, and the episodes that show its gain; or else the first, and its own.

    Greedy rounds are tried from the latest, but for those that are clearly behind another. A round's own
    episodes may show the gain. If it did no worse than the greedy rounds together, so may all of theirs.
    A retrained policy is judged with as many of the rounds that led to it as speak best for it.
    """
    first, greedy = history[0], [r.played for r in history if r.plays == "choosing"]
    if history[-1].plays == "retrained":
        pools = [_together(history[start:]) for start in range(1, len(history))]
        chances = [chance_of_gain(pool, first.played) for pool in pools]
        if max(chances) >= config.likely_better and chances[-1] >= config.likely_better / 2:
            return history[-1], pools[int(np.argmax(chances))]
    for candidate in (r for r in reversed(history) if r.plays == "choosing"):
        if any(succeeds_more(other, candidate.played) for other in greedy):
            continue
        pool = reduce(add, greedy)
        for shown_by in [candidate.played] + [pool] * bool(candidate.success_rate >= pool.succeeded.mean()):
            if gains_on(shown_by, first.played, config):
                return candidate, shown_by
    return first, first.played


def _conclude(
    given: Agent, history: list[Round], config: ImproveConfig, used: int, device: str
) -> Improvement:
    if not history:
        verdict = "No gain: every episode was aborted, so it plays as before."
        return Improvement(used, None, verdict, None, None, (), None, given)
    first, (kept, shown_by) = history[0], keep(history, config)
    low, high = (100 * end for end in lead(shown_by, first.played))
    rates = f"from {first.success_rate:.1%} to {kept.success_rate:.1%}"
    among = f"(95 % interval, over the {len(shown_by)} episodes that also selected it)"
    retrains = _retrains(given, config)
    if not (retrains or _offers_a_choice(first.agent, config)):
        verdict = f"No gain: it plays as before. {NO_CHOICE}"
    elif kept is first:
        verdict = (
            f"No gain: no round clearly beat the agent's {first.success_rate:.1%}, so it plays as before. "
            "A larger budget can show a smaller gain."
        )
    elif low > 0:
        verdict = f"Success rose {rates}: by {low:.1f} to {high:.1f} points {among}."
    elif retrains:
        verdict = f"Success probably rose, {rates}: by {low:+.1f} to {high:+.1f} points {among}."
    else:
        verdict = (
            f"It finishes sooner, and success went {rates}: by {low:+.1f} to {high:+.1f} points {among}."
        )
    agent, forecast = with_forecaster(kept.agent, kept.played.own(), _training(kept.agent, config), device)
    agent = remembering(agent, _together(history)) if retrains else agent
    before, after = first.success_rate, kept.success_rate
    return Improvement(used, kept is not first, verdict, before, after, tuple(history), forecast, agent)


def _from_log(given: Agent, episodes: Episodes, config: ImproveConfig, device: str) -> Improvement:
    require_both_outcomes(labelled(episodes))
    recorded = Round.of("recorded", given, episodes)
    agent, log, forecast = recorded.agent, recorded.played.own(), None
    learner = _learner(agent, config)
    doubt = why_a_log_cannot_tell(agent, learner, log, config)
    if gained := not doubt and log_favours_choosing(
        log, lambda part: teach(learner, part, config, device), config
    ):
        agent = teach(learner, log, config, device)
        verdict = (
            "Episodes that happened to play the chooser's picks succeeded more often, though the size of its "
            "gain is not measured. Play it, then train and attach a forecaster on those episodes."
        )
    else:
        verdict = (
            f"No gain: the log does not show that a chooser would help{f', as {doubt}' if doubt else ''}, so "
            "it plays as before. --env and --budget measure one by playing it."
        )
        if own := [episode for episode in log if episode.policy == agent.identity]:
            agent, forecast = with_forecaster(agent, log.holding(own), _training(agent, config), device)
    used, rate = len(labelled(episodes)), recorded.success_rate
    return Improvement(used, gained or None, verdict, rate, None, (recorded,), forecast, agent)
