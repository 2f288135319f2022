"""Training a critic to state the odds, and finding out whether it knows more than the plain rate."""

from collections.abc import Sized
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.stats import binomtest

from surefoot.agents.agent import Agent
from surefoot.base.draws import generator
from surefoot.critics.critic import Critic
from surefoot.critics.experience import Experience
from surefoot.critics.scores import beats, by_time_alone, fit_baselines
from surefoot.critics.settings import Training
from surefoot.episodes.model import Episodes
from surefoot.features.encoder import Encoder
from surefoot.features.support import Support
from surefoot.learning.games.training import continued
from surefoot.learning.scoring import Forecasts, Score, with_alarm
from surefoot.learning.td import fit_critic
from surefoot.learning.trainer import Trained
from surefoot.learning.transitions import FEWEST_EPISODES, deadline_of, folds, split

_FEW = 300  # episodes, of which a tenth is too little to judge by
_FEWEST_OF_EACH = 5  # outcomes, for a network to show any skill


@dataclass(frozen=True)
class TrainingRun:
    selected_step: int
    steps: int
    development_nll: dict[int, float]  # by step; in games, weighted by task and role
    losses: dict[int, float]  # of training, by step
    target_refreshes: int
    target_inferences: int
    td_residual: float | None
    target_seconds: float  # spent in the target network
    horizon: int
    train_episodes: int
    development_episodes: int
    critic: Critic = field(repr=False)
    test: Score | None = None  # of a robot's forecaster
    seconds: float = 0.0
    stage: str = "critic"  # or for a game model that learnt only its teacher's moves, sft
    backbone: str | None = None  # of a game model

    @classmethod
    def of(
        cls, trained: Trained[Any], learning: Sized, development: Sized = (), **others: Any
    ) -> "TrainingRun":
        return cls(
            selected_step=trained.selected_step,
            steps=trained.model.settings.training.steps,
            development_nll=trained.development_nll,
            losses=trained.losses,
            target_refreshes=len(trained.target_refreshes),
            target_inferences=trained.target_inferences,
            td_residual=trained.td_residual,
            target_seconds=trained.target_seconds,
            horizon=trained.model.settings.horizon,
            train_episodes=len(learning),
            development_episodes=len(development),
            critic=trained.model,
            **others,
        )


def train_and_test(
    episodes: Episodes,
    encoder: Encoder,
    horizon: int,
    deadline: int,
    training: Training,
    device: str,
    false_alarms: float | None = None,
    source: str | None = None,
) -> TrainingRun:
    """Split labelled episodes three ways: train on the first, select on the second, score on the third.

    Few episodes are scored by cross-validation instead.
    """
    learning, development, test = split(episodes, generator(training.seed, "split"))
    trained = fit_critic(
        learning, encoder, horizon, deadline, training, development=development, source=source, device=device
    )
    if few := len(episodes) < _FEW:
        held_out = _cross_validated(episodes, trained.model, device)
    else:
        held_out = Forecasts.of(trained.model.but(experience=Experience.of(learning)), development + test)
    skilled = beats(held_out.network, held_out.plain, held_out.outcomes, held_out.owners)
    # The plain rate gains from every episode, unless some are to score it.
    experience = Experience.of(episodes if few else learning + development)
    critic = trained.model.but(
        experience=experience.but(support=Support.of(learning + development), skilled=skilled)
    )
    critic = with_alarm(critic, development + test, false_alarms)
    if few:
        judged = replace(held_out, stated=held_out.network if skilled else held_out.plain)
    else:
        judged = Forecasts.of(critic, test)
    test_score = Score.of(judged, critic, cross_validated=few)
    return TrainingRun.of(replace(trained, model=critic), learning, development, test=test_score)


def with_forecaster(
    agent: Agent, played: Episodes, training: Training, device: str
) -> tuple[Agent, Score | None]:
    """The agent with odds that hold for these episodes of its own, and their score if they are new."""
    if agent.plays_games:
        return replace(agent, forecaster=continued(agent, played, training, device)), None
    if (known := agent.valid_forecaster) and not _contradicts(Forecasts.of(known, played)):
        return agent, None
    if len(played) < FEWEST_EPISODES:
        return replace(agent, forecaster=None), None
    run = train_and_test(played, agent.encoder, agent.playing.reach, deadline_of(played), training, device)
    return replace(agent, forecaster=run.critic), run.test


def _cross_validated(episodes: Episodes, critic: Critic, device: str) -> Forecasts:
    """Each episode's forecasts, by a critic like this one and baselines that learnt from the other folds."""
    whole, settings = Forecasts.of(critic, episodes), critic.settings
    network, plain, constant, timed = np.empty((4, len(whole.owners)))
    elapsed, seed = whole.steps / settings.deadline, settings.training.seed
    could_learn = np.bincount(episodes.succeeded, minlength=2).min() >= _FEWEST_OF_EACH
    for held in folds(episodes, generator(seed, "folds")):
        rest, rows = episodes.holding(compress(episodes, ~held)), held[whole.owners]
        baselines = fit_baselines(whole.outcomes[~rows], elapsed[~rows], len(rest))
        constant[rows], timed[rows] = baselines.constant, by_time_alone(baselines, elapsed[rows])
        network[rows] = plain[rows] = Experience.of(rest).plain_rate(whole.steps[rows])
        if could_learn:
            learning, development, spare = split(rest, generator(seed, "split"))
            shape = settings.encoder, settings.horizon, settings.deadline, settings.training
            twin = fit_critic(
                learning + spare, *shape, development=development, source=settings.source, device=device
            ).model
            network[rows] = Forecasts.of(twin, episodes.holding(compress(episodes, held))).network
    return replace(whole, network=network, plain=plain, constant=constant, timed=timed)


def _contradicts(new: Forecasts) -> bool:
    """Whether the episodes went otherwise than it stated at their start, or it did worse than their rate."""
    opening, won = new.known[new.starts], new.episodes.succeeded
    expected = float(np.clip(opening.mean(), 1e-6, 1 - 1e-6))
    return bool(
        binomtest(int(won.sum()), len(won), expected).pvalue < 0.05
        or np.isnan(new.stated).mean() > 0.1
        or beats(float(new.outcomes.mean()), new.known, new.outcomes, new.owners, by=0.02)
    )
