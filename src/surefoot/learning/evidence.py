"""Whether episodes show that a chooser helps. Without such evidence, `improve` keeps the agent as given."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.stats import beta, mannwhitneyu

from surefoot.agents.agent import Agent
from surefoot.base.draws import generator
from surefoot.base.statistics import Interval, difference
from surefoot.base.types import Array
from surefoot.episodes.model import Episode, Episodes
from surefoot.episodes.observations import PREVIOUS, PREVIOUS_RAW, RAW, STATE, objects
from surefoot.learning.config import ImproveConfig
from surefoot.learning.transitions import folds, timed_out
from surefoot.policies.wrapped.head import as_seen
from surefoot.rollouts.repeats import trials

_ALTERNATIVES = 4  # chunks that are drawn afresh at each logged decision


def lead(new: Episodes, given: Episodes) -> Interval:
    return difference(new.succeeded, given.succeeded, False, (trials(new), trials(given)))


def succeeds_more(new: Episodes, given: Episodes) -> bool:
    return lead(new, given)[0] > 0


def chance_of_gain(new: Episodes, given: Episodes) -> float:
    """That its true rate is the higher, from even priors."""
    mine, theirs = (
        beta(1 + trials(each) * each.succeeded.mean(), 1 + trials(each) * (~each.succeeded).mean())
        for each in (new, given)
    )
    return float(theirs.cdf(mine.ppf(np.linspace(0, 1, 202)[1:-1])).mean())


def gains_on(new: Episodes, given: Episodes, config: ImproveConfig) -> bool:
    """Whether it succeeds more; or as often and sooner, where every failure was for want of time.

    A good agent can show only the second.
    """
    if succeeds_more(new, given):
        return True
    late = timed_out(given)
    if new.succeeded.mean() < given.succeeded.mean() or not (late.any() and (late | given.succeeded).all()):
        return False
    if lead(new, given)[0] <= -config.tolerated_loss:
        return False
    sooner, later = (np.where(each.succeeded, each.lengths, np.inf) for each in (new, given))
    return bool(mannwhitneyu(sooner, later, alternative="less").pvalue < config.quicker_p)


def why_a_log_cannot_tell(given: Agent, learner: Agent, log: Episodes, config: ImproveConfig) -> str | None:
    """A log is an experiment only if chance picked its chunks, from among those that the chooser will see."""
    playing = given.playing
    if any(episode.policy != given.identity or episode.decisions is None for episode in log):
        return "it does not hold this agent's own decisions throughout"
    if given.policy.deterministic and not playing.spread:
        return "the policy gave one chunk at a time, with no --spread"
    if (
        given.chooser
        or given.plays_games
        or not playing.open_loop
        or given.layout.cameras
        or given.cameras
        or playing.executor != "commit"
    ):
        return "its chunks were not plain draws that can be drawn again"
    if (learner.playing.horizon, learner.playing.spread) != (playing.horizon, playing.spread):
        return "it was played with another --horizon or --spread"
    return f"it has under {config.fewest_logged} episodes" if trials(log) < config.fewest_logged else None


def log_favours_choosing(log: Episodes, teach: Callable[[Episodes], Agent], config: ImproveConfig) -> bool:
    """Whether episodes that happened to play what a chooser prefers succeeded more often.

    With A = Q(played) − mean Q(other draws), E[(Y − Ȳ)·ΣA] is the rate at which success grows as the policy
    leans towards the chooser (Williams, 1992). Each episode's Q comes from a chooser that never saw it.
    """
    sums = np.empty(len(log))
    for held in folds(log, generator(config.training.seed, "folds")):
        taught = teach(log.holding(compress(log, ~held)))
        sums[held] = [_advantages(taught, log, episode).sum() for episode in compress(log, held)]
    gains = (log.succeeded - log.succeeded.mean()) * (sums - sums.mean())
    return bool(gains.sum() > config.log_standard_errors * np.linalg.norm(gains))


def _advantages(agent: Agent, log: Episodes, episode: Episode) -> Array:
    chooser, decisions = agent.chooser, episode.decisions
    assert chooser is not None
    assert decisions is not None
    steps, before = decisions.steps, np.maximum(decisions.steps - 1, 0)
    observation = {STATE: episode.observations[steps], PREVIOUS: episode.observations[before]}
    if agent.policy.reads_raw:
        raw = objects(list(as_seen(log, episode)))
        observation |= {RAW: raw[steps], PREVIOUS_RAW: raw[before]}
    rows, seeds = np.arange(len(steps)), generator(0, episode.fingerprint()).integers(2**63, size=len(steps))
    limits = np.array(log.schema.action_limits) if log.schema.action_limits else None
    player = replace(agent, chooser=None).but(candidates=_ALTERNATIVES).player(seeds, None, limits)
    drawn = player.choose(rows, observation, player.request(rows), 0).decided.candidates
    played = decisions.candidates[rows, decisions.played, None, : drawn.shape[2]]
    steps_left = (episode.deadline or chooser.settings.deadline) - steps
    values = chooser.probabilities(observation, np.concatenate([played, drawn], axis=1), steps_left)
    return np.asarray(values[:, 0] - values[:, 1:].mean(axis=1))
