"""Improving an agent: rounds of rollout and training, within a budget of episodes.

round      0            1             2 …                    last
plays      as given     variations    chooser, exploring     chooser, greedy       each on new seeds
teaches    the chooser, which learns from every round so far                       the forecaster
"""

from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.analysis.statistics import Interval, difference, wilson
from surefoot.base.draws import episode_seeds
from surefoot.base.errors import SurefootError
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.control.agent import Agent
from surefoot.control.playing import CANDIDATES
from surefoot.control.workers import collect
from surefoot.critics.questions import labelled
from surefoot.critics.settings import Training
from surefoot.critics.trainer import fit_critic
from surefoot.episodes.model import Episodes
from surefoot.workflows.critics import Score, deadline_of, require_both_outcomes, train_and_test
from surefoot.workflows.inputs import AnyAgent, AnyData, AnyEnvironment, as_agent, as_environment, as_episodes

LEAST_BUDGET = 12
_LEAST_HORIZON = 4  # a shorter chunk changes the outcome too little for a critic to tell
# A kernel head offers one plan for each route, so its candidates are varied. A flow head's differ already.
_SPREAD = {"kernel": 0.3, "flow": 0.0}
_EPSILON = 0.2  # keeps varied candidates honest: those that the chooser overrates are not all that it sees


@dataclass(frozen=True)
class Round:
    plays: str
    episodes: int
    success_rate: float
    interval: Interval
    agent: Agent = field(repr=False)
    played: Episodes = field(repr=False)

    @classmethod
    def of(cls, plays: str, agent: Agent, played: Episodes) -> "Round":
        successes = int(played.succeeded.sum())
        return cls(plays, len(played), successes / len(played), wilson(successes, len(played)), agent, played)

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
    td_n_step: int | None = None,
    td_weight: float | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
) -> Improvement:
    """Give the agent a chooser and a forecaster, from at most `budget` episodes in `env`.

    The result is never an agent that measured worse than the one given. With `rollouts` in place of an
    environment, there is one round of training and nothing is measured.
    """
    given = as_agent(agent)
    pick_device(device)
    if rollouts is None and (env is None or budget is None):
        raise SurefootError(
            "Give --env and --budget to play new episodes, or --rollouts to use recorded ones."
        )
    if rollouts is not None and (env, budget, rounds) != (None, None, None):
        raise SurefootError("--rollouts plays nothing, so leave out --env, --budget and --rounds.")
    fresh, exploring = given.chooser is None, rollouts is None
    if fresh and exploring and given.playing.executor == "commit":
        horizon = horizon or max(given.playing.horizon, _LEAST_HORIZON)
    if fresh and exploring and spread is None:
        spread = given.playing.spread or _SPREAD[given.proposer.settings.head]
    if candidates is None and given.playing.candidates == 1:
        candidates = CANDIDATES
    learner = replace(given.but(horizon=horizon, candidates=candidates, spread=spread), forecaster=None)
    lookahead = int(np.clip(round(12 / learner.playing.horizon), 2, 8))
    training = Training(td_n_step=lookahead).but(td_n_step=td_n_step, td_weight=td_weight, seed=seed)

    if rollouts is not None:
        return _from_rollouts(given, learner, labelled(as_episodes(rollouts)), training, device)
    assert env is not None
    assert budget is not None
    rounds = int(np.clip(budget // 60, 3, 7)) if rounds is None else rounds
    if rounds < 2 or budget < max(LEAST_BUDGET, 4 * rounds):
        raise SurefootError(
            f"improve needs 2 rounds or more, and a budget of at least {max(LEAST_BUDGET, 4 * rounds)} "
            f"episodes (got {rounds} and {budget})."
        )
    env = as_environment(env)
    history: list[Round] = []
    for index, seeds in enumerate(np.array_split(episode_seeds(seed, "improve", budget), rounds)):
        plays, player = _next_player(given, learner, history, index == rounds - 1, training, device)
        history.append(Round.of(plays, player, collect(player, env, seeds, workers, candidates=False)))
        announce(f"Round {index}, {plays}: {history[-1].success_rate:.1%} of {len(seeds)} episodes.")
    return _conclude(history, training, device)


def keep(history: list[Round]) -> Round:
    """The latest greedy round that beat the first and is not clearly behind another; or else the first."""
    first, *later = history
    ahead = [r for r in later if r.plays == "choosing" and r.success_rate > first.success_rate]
    return next((r for r in reversed(ahead) if all(r.lead_over(other)[1] >= 0 for other in ahead)), first)


def _next_player(
    given: Agent, learner: Agent, history: list[Round], last: bool, training: Training, device: str
) -> tuple[str, Agent]:
    if not history:
        return "as given", given
    if len(history) == 1 and not last and learner.playing.spread > given.playing.spread:
        return "varying", replace(learner, chooser=None).but(candidates=1)
    # A round whose chunks are too short for the chooser serves only as a measure.
    taught = [r.played for r in history if r.agent.playing.horizon >= learner.playing.horizon]
    episodes = sum(taught[1:], taught[0]) if taught else _as_log(history[0].played)
    decisions = history[-1].played.frames / learner.playing.horizon
    training = training.but(
        steps=int(np.clip(decisions / 7, 1_000, 4_000)), seed=training.seed + len(history)
    )
    learner = _taught(replace(learner, chooser=history[-1].agent.chooser), episodes, training, device)
    if learner.playing.spread and not last:
        return "exploring", learner.but(epsilon=_EPSILON)
    return "choosing", learner


def _taught(agent: Agent, episodes: Episodes, training: Training, device: str) -> Agent:
    """The agent with its chooser trained on. The last step is kept: NLL says little about choosing."""
    horizon, start = agent.playing.horizon, agent.chooser
    if start and (start.settings.encoder, start.settings.horizon) != (agent.encoder, horizon):
        start = None
    deadline = deadline_of(episodes)
    trained = fit_critic(episodes, agent.encoder, horizon, deadline, training, start=start, device=device)
    return replace(agent, chooser=trained.critic)


def _as_log(episodes: Episodes) -> Episodes:
    """The commands that were sent, to be cut into chunks afresh."""
    return episodes.holding(replace(episode, decisions=None) for episode in episodes)


def _conclude(history: list[Round], training: Training, device: str) -> Improvement:
    first, kept = history[0], keep(history)
    low, high = kept.lead_over(first)
    rates = f"from {first.success_rate:.1%} to {kept.success_rate:.1%}"
    if kept is first:
        verdict = f"No gain: no round beat the agent's {first.success_rate:.1%}, so it plays as before."
    elif low <= 0:
        verdict = f"No clear gain: success went {rates}, which chance could explain. Try a larger budget."
    else:
        verdict = f"Success rose {rates}: by {100 * low:.1f} to {100 * high:.1f} points (95 % interval)."
    agent, forecast = kept.agent, None
    if not agent.valid_forecaster:
        played = kept.played
        horizon = min(episode.decisions.candidates.shape[2] for episode in played if episode.decisions)
        run = train_and_test(played, agent.encoder, horizon, deadline_of(played), training, device)
        agent, forecast = replace(agent, forecaster=run.critic), run.test
    used = sum(r.episodes for r in history)
    return Improvement(
        used, low > 0, verdict, first.success_rate, kept.success_rate, tuple(history), forecast, agent
    )


def _from_rollouts(
    given: Agent, learner: Agent, played: Episodes, training: Training, device: str
) -> Improvement:
    played.schema.require_sizes_of(given.layout, played.source, "the agent")
    require_both_outcomes(played)
    verdict = (
        "Trained a chooser, whose gain is not measured. Play it, then train and attach a forecaster on "
        "those episodes."
    )
    recorded = Round.of("recorded", given, played)
    agent = _taught(learner, played, training, device)
    return Improvement(len(played), None, verdict, recorded.success_rate, None, (recorded,), None, agent)
