"""Fitting a robot's critic: first its foresight, and then the odds."""

from dataclasses import replace

import numpy as np

from surefoot.base.networks import pick_device, seeded, tensor
from surefoot.critics.critic import Critic
from surefoot.critics.material import Material
from surefoot.critics.questions import Questions, count_decisions, timed_out
from surefoot.critics.scores import fit_baselines
from surefoot.critics.settings import Baselines, CriticSettings, Training
from surefoot.critics.trainer import Trained, Trainer, updates_for
from surefoot.encoding.encoder import Encoder
from surefoot.episodes.model import Episodes

_PASSES = 20
_FORESIGHT_UPDATES = 1_500  # at most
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
    patience: float | None = None,
    device: str = "auto",
) -> Trained[Critic]:
    """A critic from labelled episodes, going on from `start` if there is one."""
    decisions = count_decisions(episodes, horizon)
    steps = training.steps or updates_for(decisions, _PASSES / training.batch_questions, 1_500, 10_000)
    everything = episodes + development if development else episodes
    settings = CriticSettings(
        encoder=encoder,
        horizon=horizon,
        deadline=deadline,
        baselines=Baselines(constant=0.5, by_time=()),
        patience=patience,
        training=training.but(steps=steps),
        policies=tuple(dict.fromkeys(episode.policy for episode in everything)),
        seen=tuple(episode.fingerprint() for episode in everything),
    )
    with seeded(training.seed):
        critic = Critic(settings).to(pick_device(device))
    if start:
        critic.load(start.weights())
    critic.foresight.learn(episodes, min(steps // 2, _FORESIGHT_UPDATES), training.seed)

    questions = Questions.of(episodes, critic)
    settings = settings.but(
        baselines=fit_baselines(questions.outcomes, questions.elapsed(deadline), len(episodes))
    )
    if not start:
        sample = questions.played[:: len(questions) // _SCALING_ROWS + 1]
        critic.begin(tensor(questions.inputs[sample], critic.device), settings.baselines.constant)
    if patience:
        discount = float(np.exp(-episodes.frames / decisions / patience))
        questions = replace(questions, discount=discount, unfinished=timed_out(episodes)[questions.owners])
    trained = Trained(critic)
    if np.ptp(questions.outcomes) or (patience and questions.outcomes.any()):  # else, the constant is all
        checks = Material(Questions.of(development, critic)) if development else None
        trained = Trainer(critic, Material(questions), settings.training).run(checks)
    critic.cpu().settings = settings.but(selected_step=trained.selected_step)
    return trained
