"""Retraining a policy on its demonstrations and its own successes, by advantage-weighted regression.

A critic V learns the discounted odds from every episode, failures included, by n-step TD. Each frame of a
success is then imitated with a weight that grows with the progress made there (Peng et al., 2019):

    A(t) = γⁿ · V(t + n) − V(t)        w(t) = exp(min(A(t) / σ(A), limit) / temperature)

So the critic never picks an action. A poor one can only lean on some frames of episodes that succeeded.
"""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.agents.parts import KEPT_FRAMES
from surefoot.base.networks import pick_device, seeded
from surefoot.base.types import Array
from surefoot.critics.value import StateValue
from surefoot.episodes.model import Episodes, Outcome
from surefoot.learning.config import ImproveConfig
from surefoot.learning.imitation import imitate
from surefoot.learning.objective import Objective
from surefoot.learning.targets import n_step_targets
from surefoot.learning.trainer import Trainer
from surefoot.learning.transitions import Transitions, timed_out


def retrain(agent: Agent, played: Episodes, config: ImproveConfig, device: str) -> Agent:
    """Go on from the agent's policy, with the episodes that it keeps and those `played` since."""
    assert agent.demonstrations is not None
    shown = (replace(episode, outcome=Outcome.SUCCESS) for episode in agent.demonstrations)
    episodes = played.holding(replace(episode, decisions=None) for episode in (*shown, *played.own()))
    kept, weights = episodes.succeeded[episodes.owners], np.ones(episodes.frames)
    if config.advantage_weight:
        scaled = advantages(agent, episodes, config, device)
        weights = np.exp(config.advantage_weight * np.minimum(scaled, config.most_advantage))
    taught = np.array([episode.policy is None for episode in episodes])[episodes.owners]
    if taught.any():
        odds = config.demonstrations_share / (1 - config.demonstrations_share)
        weights[taught] *= max(odds * weights[kept & ~taught].sum() / weights[taught].sum(), 1)
    successes = episodes.holding(episode for episode in episodes if episode.outcome is Outcome.SUCCESS)
    policy: Any = deepcopy(agent.policy)
    training = config.retraining.but(seed=config.training.seed)
    imitate(policy.to(pick_device(device)), successes, training, weights[kept], fresh=False)
    return replace(agent, policy=policy.cpu(), forecaster=None)


def remembering(agent: Agent, played: Episodes) -> Agent:
    """With its successes beside its demonstrations, for a later `improve` to go on from."""
    assert agent.demonstrations is not None
    won = [replace(episode, decisions=None) for episode in played if episode.outcome is Outcome.SUCCESS]
    room = np.cumsum([len(episode) for episode in reversed(won)]) <= KEPT_FRAMES - agent.demonstrations.frames
    kept = [*agent.demonstrations, *won[len(won) - int(room.sum()) :]]
    return replace(agent, demonstrations=agent.demonstrations.holding(kept))


def advantages(agent: Agent, episodes: Episodes, config: ImproveConfig, device: str) -> Array:
    """(frames,) in standard deviations. The discount falls to 1/e over a usual success."""
    discount = config.discount or math.exp(-1 / np.median(episodes.lengths[episodes.succeeded]))
    training = config.valuing.but(td_weight=config.training.td_weight, seed=config.training.seed)
    with seeded(training.seed):
        critic = StateValue(agent.encoder, episodes).to(pick_device(device))
    transitions = Transitions.of(episodes, critic)
    unfinished = timed_out(episodes)[transitions.owners]
    transitions = replace(transitions, discount=discount, unfinished=unfinished)
    Trainer(critic, Objective(transitions), training).run(None)
    values = transitions.answer(critic)[:, 0]
    later = n_step_targets(
        np.arange(len(values)),
        transitions.outcomes,
        transitions.remaining,
        training.td_n_step,
        values.__getitem__,
        discount,
        unfinished,
    )
    return np.asarray((later - values) / max((later - values).std(), 1e-9))
