"""Whether episodes show that a chooser helps. Without such evidence, `improve` keeps the agent as given."""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.stats import mannwhitneyu

from surefoot.analysis.repeats import trials
from surefoot.base.draws import generator
from surefoot.base.statistics import Interval, difference
from surefoot.base.types import Array
from surefoot.control.agent import Agent
from surefoot.critics.questions import folds, timed_out
from surefoot.encoding.encoder import Situations
from surefoot.episodes.model import Episode, Episodes
from surefoot.policies.foreign.head import as_seen
from surefoot.workflows.choosers import Course

_TOLERATED = 0.05  # the loss of success that must be ruled out, for speed to count as a gain
_QUICKER = 0.001  # a p-value
_STANDARD_ERRORS = 3  # for evidence from a log, which is indirect
_FEWEST_LOGGED = 20  # episodes
_ALTERNATIVES = 4  # chunks that are drawn afresh at each logged decision


def lead(new: Episodes, given: Episodes) -> Interval:
    return difference(new.succeeded, given.succeeded, False, (trials(new), trials(given)))


def succeeds_more(new: Episodes, given: Episodes) -> bool:
    return lead(new, given)[0] > 0


def is_quicker(new: Episodes, given: Episodes) -> bool:
    """And no less successful, where failures are for want of time. A good agent can show only this gain."""
    late = timed_out(given)
    if new.succeeded.mean() < given.succeeded.mean() or not (late.any() and (late | given.succeeded).all()):
        return False
    if lead(new, given)[0] <= -_TOLERATED:
        return False
    sooner, later = (np.where(each.succeeded, each.lengths, np.inf) for each in (new, given))
    return bool(mannwhitneyu(sooner, later, alternative="less").pvalue < _QUICKER)


def why_a_log_cannot_tell(given: Agent, learner: Agent, log: Episodes) -> str | None:
    """A log is an experiment only if chance picked its chunks, from among those that the chooser will see."""
    playing = given.playing
    if any(episode.policy != given.identity or episode.decisions is None for episode in log):
        return "it does not hold this agent's own decisions throughout"
    if given.chooser or not playing.open_loop or given.layout.cameras or playing.executor != "commit":
        return "its chunks were not plain draws that can be drawn again"
    if (learner.playing.horizon, learner.playing.spread) != (playing.horizon, playing.spread):
        return "it was played with another --horizon or --spread"
    return f"it has fewer than {_FEWEST_LOGGED} episodes" if trials(log) < _FEWEST_LOGGED else None


def log_favours_choosing(given: Agent, log: Episodes, course: Course) -> bool:
    """Whether episodes that happened to play what a chooser prefers succeeded more often.

    With A = Q(played) − mean Q(other draws), E[(Y − Ȳ)·ΣA] is the rate at which success grows as the policy
    leans towards the chooser (Williams, 1992). Each episode's Q comes from a chooser that never saw it.
    """
    sums = np.empty(len(log))
    for held in folds(log, generator(course.training.seed, "folds")):
        taught = course.teach(course.learner(given), log.holding(compress(log, ~held)))
        sums[held] = [_advantages(taught, log, episode).sum() for episode in compress(log, held)]
    gains = (log.succeeded - log.succeeded.mean()) * (sums - sums.mean())
    return bool(gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains))


def _advantages(agent: Agent, log: Episodes, episode: Episode) -> Array:
    chooser, decisions = agent.chooser, episode.decisions
    assert chooser is not None
    assert decisions is not None
    steps, before = decisions.steps, np.maximum(decisions.steps - 1, 0)
    at = Situations(episode.observations[steps], episode.observations[before])
    if agent.foreign:
        raw = list(as_seen(log, episode))
        at = replace(at, raw=[raw[step] for step in steps], raw_previous=[raw[step] for step in before])
    rows, seeds = np.arange(len(steps)), generator(0, episode.fingerprint()).integers(2**63, size=len(steps))
    limits = np.array(log.schema.action_limits) if log.schema.action_limits else None
    player = replace(agent, chooser=None).but(candidates=_ALTERNATIVES).player(seeds, None, limits)
    drawn = player.choose(rows, at, player.request(rows), 0).decided.candidates
    played = decisions.candidates[rows, decisions.played, None, : drawn.shape[2]]
    steps_left = (episode.deadline or chooser.settings.deadline) - steps
    values = chooser.judge(at, steps_left, np.concatenate([played, drawn], axis=1))
    return np.asarray(values[:, 0] - values[:, 1:].mean(axis=1))
