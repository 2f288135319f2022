"""Fitting a robot's critic to outcomes, by multi-step TD."""

import math
from dataclasses import replace

import numpy as np

from surefoot.critics.critic import Critic
from surefoot.critics.numeric import NumericCritic
from surefoot.critics.saved import new_critic
from surefoot.critics.scores import fit_baselines
from surefoot.critics.settings import Baselines, CriticSettings, Training
from surefoot.episodes.model import Episodes
from surefoot.features.encoder import Encoder
from surefoot.learning.imitation import fit_dynamics
from surefoot.learning.objective import Objective
from surefoot.learning.trainer import Trained, Trainer, updates_for
from surefoot.learning.transitions import Transitions, count_decisions, timed_out

_PASSES = 20
_DYNAMICS_UPDATES = 1_500  # at most
_SCALING_ROWS = 200_000


def fit_critic(
    episodes: Episodes,
    encoder: Encoder,
    horizon: int,
    deadline: int,
    training: Training,
    *,
    development: Episodes | None = None,
    start: Critic | None = None,
    discount: float = 1.0,
    source: str | None = None,
    device: str = "auto",
) -> Trained[Critic]:
    """A critic from labelled episodes, going on from `start` if that reads the same inputs.

    Under a `discount`, for each step, a quick success outranks a slow one, and a timeout is no end.
    `source` names a user's own class.
    """
    decisions = count_decisions(episodes, horizon)
    steps = training.steps or updates_for(decisions, _PASSES / training.batch_questions, 1_500, 10_000)
    everything = episodes + development if development else episodes
    settings = CriticSettings(
        encoder=encoder,
        horizon=horizon,
        deadline=deadline,
        baselines=Baselines(constant=0.5, by_time=()),
        patience=-1 / math.log(discount) if discount < 1 else None,
        source=source,
        training=training.but(steps=steps),
        policies=tuple(dict.fromkeys(episode.policy for episode in everything)),
        seen=tuple(episode.fingerprint() for episode in everything),
    )
    critic = new_critic(settings, device)
    alike = start and all(
        getattr(start.settings, key) == getattr(settings, key) for key in ("encoder", "horizon", "source")
    )
    if start and alike:
        critic.load(start.weights())
    if isinstance(critic, NumericCritic):
        fit_dynamics(critic.foresight, episodes, min(steps // 2, _DYNAMICS_UPDATES), training.seed)

    transitions = Transitions.of(episodes, critic)
    baselines = fit_baselines(transitions.outcomes, transitions.elapsed, len(episodes))
    if isinstance(critic, NumericCritic) and not alike:
        some = np.arange(0, len(transitions), len(transitions) // _SCALING_ROWS + 1)
        critic.begin(transitions.candidates[some, 0], baselines.constant)
    if discount < 1:
        unfinished = timed_out(episodes)[transitions.owners]
        transitions = replace(
            transitions, discount=discount ** (episodes.frames / decisions), unfinished=unfinished
        )
    trained = Trained(critic)
    if np.ptp(transitions.outcomes) or (
        discount < 1 and transitions.outcomes.any()
    ):  # else, the constant is all
        checks = Objective(Transitions.of(development, critic)) if development else None
        trained = Trainer(critic, Objective(transitions), settings.training).run(checks)
    return replace(trained, model=critic.cpu().but(baselines=baselines, selected_step=trained.selected_step))
