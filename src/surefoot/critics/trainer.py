"""The one trainer: Monte Carlo, n-step TD and their mix."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.base.draws import generator
from surefoot.base.networks import Descent, pick_device, seeded, tensor
from surefoot.base.progress import bar
from surefoot.base.types import Array
from surefoot.critics.critic import Critic
from surefoot.critics.questions import Questions
from surefoot.critics.scores import fit_baselines, log_losses
from surefoot.critics.settings import CriticSettings, Training
from surefoot.critics.targets import expected_value, mixed_loss, n_step_targets
from surefoot.encoding.encoder import Encoder
from surefoot.episodes.model import Episodes

_PASSES, _FEWEST_STEPS, _MOST_STEPS = 20, 1_500, 10_000


@dataclass(frozen=True)
class Trained:
    critic: Critic
    development_nll: dict[int, float]  # by step
    target_refreshes: tuple[int, ...]  # the updates finished at each copy
    target_inferences: int


class TargetNetwork:
    """A frozen twin of the critic, which gives the bootstrap values."""

    def __init__(self, critic: Critic, questions: Questions) -> None:
        self._critic, self._questions = critic, questions
        self._twin = copy.deepcopy(critic).eval().requires_grad_(False)
        self.refreshes: list[int] = []
        self.inferences = 0

    def refresh(self, step: int) -> None:
        self._twin.load_state_dict(self._critic.state_dict())
        self.refreshes.append(step)

    def targets(self, decisions: Array, n: int) -> Array:
        return n_step_targets(decisions, self._questions.outcomes, self._questions.remaining, n, self._value)

    def _value(self, decisions: Array) -> Array:
        return expected_value(
            self._questions.probabilities[decisions], self._questions.rows[decisions], self._q
        )

    def _q(self, rows: Array) -> Array:
        self.inferences += len(rows)
        return self._twin.answer(self._questions.inputs[rows], self._questions.steps_left[rows])


def fit_critic(
    episodes: Episodes,
    encoder: Encoder,
    horizon: int,
    deadline: int,
    training: Training,
    *,
    development: Episodes | None = None,
    start: Critic | None = None,
    device: str = "auto",
) -> Trained:
    """Train on labelled episodes, and keep the step with the least NLL on `development`, or else the last."""
    where = pick_device(device)
    questions = Questions.of(episodes, encoder, horizon, deadline)
    checks = Questions.of(development, encoder, horizon, deadline) if development else None
    steps = training.steps or int(
        np.clip(_PASSES * len(questions) / training.batch_questions, _FEWEST_STEPS, _MOST_STEPS)
    )
    everything = episodes + development if development else episodes
    settings = CriticSettings(
        encoder=encoder,
        horizon=horizon,
        deadline=deadline,
        baselines=fit_baselines(questions, deadline),
        training=training.but(steps=steps),
        policies=tuple(dict.fromkeys(episode.policy for episode in everything)),
        seen=tuple(episode.fingerprint() for episode in everything),
    )
    with seeded(training.seed):
        critic = Critic(settings, questions.inputs.shape[1]).to(where)
    if start:
        critic.load(start.weights())
    else:
        critic.input_scale.fit(tensor(questions.inputs[questions.played], where))
    if np.ptp(questions.outcomes) == 0:  # one kind of outcome teaches nothing but the constant
        return Trained(critic.cpu(), {}, (), 0)

    target = TargetNetwork(critic, questions) if training.td_weight > 0 else None
    losses: dict[int, float] = {}
    selected, best = steps, None
    for step in _updates(critic, questions, target, training, steps):
        if checks and (step % (training.eval_every or max(steps // 20, 1)) == 0 or step == steps):
            stated = critic.answer(checks.inputs[checks.played], checks.steps_left[checks.played])
            losses[step] = float(log_losses(stated, checks.outcomes).mean())
            if losses[step] <= min(losses.values()):
                selected, best = step, critic.weights()
    if best:
        critic.load(best)
    critic.settings = settings.but(selected_step=selected)
    return Trained(
        critic.cpu(), losses, tuple(target.refreshes if target else ()), target.inferences if target else 0
    )


def _updates(
    critic: Critic, questions: Questions, target: TargetNetwork | None, training: Training, steps: int
) -> Iterator[int]:
    """Update the critic, yielding the number of updates finished, from 0.

    The twin is frozen between two copies, so all the targets of that stretch come from one pass.
    """
    rng, where = generator(training.seed, "batches"), critic.device
    descent = Descent(critic, steps, training.learning_rate, training.weight_decay)
    yield 0
    with bar("Training the critic", steps) as advance:
        for first in range(0, steps, training.target_update_every):
            count = min(training.target_update_every, steps - first)
            batches = rng.integers(len(questions), size=(count, training.batch_questions))
            outcomes = targets = questions.outcomes[batches]
            if target:
                target.refresh(first)
                targets = target.targets(batches, training.td_n_step)
            for update, rows in enumerate(questions.played[batches]):
                logits = critic(
                    tensor(questions.inputs[rows], where), tensor(questions.steps_left[rows], where)
                )
                labels = tensor(outcomes[update], where), tensor(targets[update], where)
                descent.step(mixed_loss(training.loss, logits, *labels, training.td_weight))
                advance(1)
                yield first + update + 1
