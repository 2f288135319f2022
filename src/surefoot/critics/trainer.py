"""The one trainer, for robots and games: Monte Carlo, n-step TD and their mix, with a retained policy.

L = r·policy_CE + (1 − r)·((1 − w)·loss(Y) + w·loss(y_td))
"""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from surefoot.base.checkpoints import Checkpoints
from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.base.networks import Descent, Rates, tensor
from surefoot.base.progress import bar
from surefoot.base.types import Array
from surefoot.critics.batches import Batches
from surefoot.critics.material import C, Material, OutcomeQuestions
from surefoot.critics.scores import log_losses
from surefoot.critics.settings import Training
from surefoot.critics.targets import LABELS_DRAWN, expected_value, mixed_loss, n_step_targets

_FEWEST_UPDATES = 300  # twelve copies of the target network


@dataclass(frozen=True)
class Trained(Generic[C]):
    critic: C
    development_nll: dict[int, float] = field(default_factory=dict)  # by step
    target_refreshes: tuple[int, ...] = ()  # the updates finished at each copy
    target_inferences: int = 0
    target_seconds: float = 0.0
    td_residual: float | None = None  # the last batch's root mean square of Q − y_td; a diagnostic only
    selected_step: int = 0
    batches: str = ""  # a hash of the questions drawn


class TargetNetwork(Generic[C]):
    """A frozen twin of the critic, which gives the bootstrap values."""

    def __init__(self, critic: C, questions: OutcomeQuestions[C]) -> None:
        self._critic, self._questions = critic, questions
        self._twin = copy.deepcopy(critic).eval().requires_grad_(False)
        self.refreshes: list[int] = []
        self.inferences, self.seconds = 0, 0.0

    def refresh(self, step: int) -> None:
        self._twin.load_state_dict(self._critic.state_dict())
        self.refreshes.append(step)

    def targets(self, decisions: Array, n: int) -> Array:
        asked = self._questions
        return n_step_targets(
            decisions, asked.outcomes, asked.remaining, n, self._value, asked.discount, asked.unfinished
        )

    def _value(self, decisions: Array) -> Array:
        return expected_value(
            self._questions.probabilities[decisions], self._questions.rows[decisions], self._q
        )

    def _q(self, rows: Array) -> Array:
        started = time.perf_counter()
        values = self._questions.answer(self._twin, rows)
        self.inferences += len(rows)
        self.seconds += time.perf_counter() - started
        return values


class Trainer(Generic[C]):
    """Updates a critic in place. `training.steps` must be given."""

    def __init__(self, critic: C, material: Material[C], training: Training, rates: Rates = ()) -> None:
        assert training.steps is not None
        self._critic, self._material, self._training, self._steps = critic, material, training, training.steps
        self._batches = Batches(material.strata(), training.batch_questions, training.seed)
        self._weights = {role: tensor(w, critic.device) for role, w in self._batches.weights.items()}
        self._descent = Descent(critic, self._steps, training.learning_rate, training.weight_decay, rates)
        self._labels = generator(training.seed, "labels")
        self._residuals: list[Tensor] = []
        self.target = None
        if material.outcome is not None and training.td_weight > 0:
            self.target = TargetNetwork(critic, material.outcome)

    def run(self, development: Material[C] | None) -> Trained[C]:
        """Train, and keep the step with the least cross-entropy on `development`, or else the last."""
        steps, every = self._steps, self._training.eval_every or max(self._steps // 20, 1)
        outcomes = None if self._material.outcome is None else self._material.outcome.outcomes
        kept = Checkpoints(self._critic, self._critic.settings, self._training, outcomes)
        saved = kept.latest()
        done, losses, selected, best = self._restore(saved) if saved else (0, dict[int, float](), steps, None)
        for step in self.updates(done):
            if development and (step % every == 0 or step == steps) and step not in losses:
                losses[step] = cross_entropy(self._critic, development)
                if not np.isfinite(losses[step]):
                    raise SurefootError(f"Training diverged by update {step}. Lower the learning rate.")
                if losses[step] <= min(losses.values()):
                    selected, best = step, self._critic.weights()
            if step > done and (step % self._training.target_update_every == 0 or step == steps):
                kept.offer(partial(self._state, step, losses, selected, best), last=step == steps)
        if best:
            self._critic.load(best)
        self._critic.zero_grad()
        target = self.target
        return Trained(
            self._critic,
            losses,
            target_refreshes=tuple(target.refreshes) if target else (),
            target_inferences=target.inferences if target else 0,
            target_seconds=target.seconds if target else 0.0,
            td_residual=float(torch.cat(self._residuals).square().mean().sqrt()) if target else None,
            selected_step=selected,
            batches=self._batches.digest(),
        )

    def _state(self, step: int, *selection: Any) -> dict[str, Any]:
        """All that changes in training, between two stretches. The batches are drawn again instead."""
        target = self.target
        return {
            "progress": (step, *selection),
            "critic": self._critic.state_dict(),
            "descent": self._descent.state() if step < self._steps else None,
            "labels": self._labels.bit_generator.state,
            "residuals": self._residuals,
            "target": target
            and {name: getattr(target, name) for name in ("refreshes", "inferences", "seconds")},
        }

    def _restore(self, state: dict[str, Any]) -> Any:
        self._critic.load_state_dict(state["critic"])
        self._labels.bit_generator.state, self._residuals = state["labels"], state["residuals"]
        if state["descent"]:
            self._descent.restore(state["descent"])
        if self.target:
            vars(self.target).update(state["target"])
        return state["progress"]

    def updates(self, done: int = 0) -> Iterator[int]:
        """Update the critic, yielding the number of updates finished, from `done`.

        The twin is frozen between two copies, so all the targets of that stretch come from one pass.
        """
        training, questions = self._training, self._material.outcome
        yield done
        with bar("Training the critic", self._steps) as advance:
            for first in range(0, self._steps, training.target_update_every):
                count = min(training.target_update_every, self._steps - first)
                decisions, lessons = (self._batches.draw(role, count) for role in ("outcome", "policy"))
                if first < done:
                    advance(count)
                    continue
                targets = decisions if questions is None else questions.outcomes[decisions]
                if self.target:
                    self.target.refresh(first)
                    targets = self.target.targets(decisions, training.td_n_step)
                for update, batch in enumerate(zip(decisions, targets, lessons, strict=True)):
                    self._descent.step_over(self._losses(*batch))
                    advance(1)
                    yield first + update + 1

    def _losses(self, decisions: Array, targets: Array, lessons: Array) -> Iterator[Tensor]:
        """One update's loss, a microbatch at a time. Nothing that is drawn depends on how it is cut."""
        critic, training, name = self._critic, self._training, self._training.loss
        if (questions := self._material.outcome) is not None:
            real, bootstrapped = (tensor(y, critic.device) for y in (questions.outcomes[decisions], targets))
            uniforms, self._residuals = None, []
            if name == "paired_brier_pg":
                uniforms = tensor(self._labels.random((len(decisions), LABELS_DRAWN)), critic.device)
            for part, logits in questions.ask(critic, questions.played[decisions]):
                weights, draws = self._weights["outcome"][part], None if uniforms is None else uniforms[part]
                self._residuals.append(logits.detach().sigmoid() - bootstrapped[part])
                yield mixed_loss(
                    name, logits, real[part], bootstrapped[part], training.td_weight, weights, draws
                )
        if self._material.policy is not None and len(lessons):
            for part, losses in self._material.policy.losses(critic, lessons):
                yield losses @ self._weights["policy"][part]


@torch.inference_mode()
def cross_entropy(critic: C, material: Material[C]) -> float:
    """Against real outcomes and the teacher, weighted by task and role as the loss is."""
    total = 0.0
    for role, members, share in material.strata():
        if role == "outcome" and (questions := material.outcome) is not None:
            stated = questions.answer(critic, questions.played[members])
            total += share * float(log_losses(stated, questions.outcomes[members]).mean())
        elif material.policy is not None:
            parts = material.policy.losses(critic, members)
            total += share * sum(float(losses.sum()) for _, losses in parts) / len(members)
    return total


def updates_for(decisions: float, each: float, usual: int, most: int) -> int:
    """`each` for every decision. That is raised to the `usual` number, short of learning a few by heart."""
    return int(min(max(each * decisions, min(usual, decisions / 4), _FEWEST_UPDATES), most))
