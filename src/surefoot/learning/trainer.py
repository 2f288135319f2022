"""The one trainer, for policies and critics: supervised losses, Monte Carlo, n-step TD, and any mix.

L = r·supervised + (1 − r)·((1 − w)·loss(Y) + w·loss(y_td))
"""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from surefoot.base.checkpoints import Checkpoints
from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.base.networks import Network, Optimiser, Rates, tensor
from surefoot.base.progress import bar
from surefoot.base.types import Array
from surefoot.critics.critic import Critic
from surefoot.critics.scores import log_losses
from surefoot.critics.settings import Training
from surefoot.learning.batches import Batches
from surefoot.learning.objective import Objective
from surefoot.learning.targets import LABELS_DRAWN, mixed_loss, n_step_targets
from surefoot.learning.transitions import Transitions

C = TypeVar("C", bound=Network)
_FEWEST_UPDATES = 300  # twelve copies of the target network


@dataclass(frozen=True)
class Trained(Generic[C]):
    model: C
    losses: dict[int, float] = field(default_factory=dict)  # the mean of each stretch, by its last update
    development_nll: dict[int, float] = field(default_factory=dict)  # by step
    target_refreshes: tuple[int, ...] = ()  # the updates finished at each copy
    target_inferences: int = 0
    target_seconds: float = 0.0
    td_residual: float | None = None  # the last batch's root mean square of Q − y_td; a diagnostic only
    selected_step: int = 0
    batches: str = ""  # a hash of the questions drawn


class TargetNetwork:
    """A frozen twin of the critic, which gives the bootstrap values."""

    def __init__(self, critic: Critic, transitions: Transitions) -> None:
        self._critic, self._transitions = critic, transitions
        self._twin = copy.deepcopy(critic).eval().requires_grad_(False)
        self.refreshes: list[int] = []
        self.inferences, self.seconds = 0, 0.0

    def refresh(self, step: int) -> None:
        self._twin.load_state_dict(self._critic.state_dict())
        self.refreshes.append(step)

    def targets(self, decisions: Array, n: int) -> Array:
        asked = self._transitions
        return n_step_targets(
            decisions, asked.outcomes, asked.remaining, n, self._value, asked.discount, asked.unfinished
        )

    def _value(self, decisions: Array) -> Array:
        """V = Σₐ π(a)·Q(a), under the recorded probabilities."""
        started, chances = time.perf_counter(), self._transitions.probabilities[decisions]
        values = self._transitions.answer(self._twin, decisions, count=None)
        self.inferences += int(np.count_nonzero(chances))
        self.seconds += time.perf_counter() - started
        return np.asarray((chances * values).sum(axis=1))


class Trainer(Generic[C]):
    """Updates a model in place. `training.steps` must be given."""

    def __init__(
        self,
        model: C,
        objective: Objective,
        training: Training,
        rates: Rates = (),
        *,
        second_order: bool = False,
        title: str = "Training the critic",
    ) -> None:
        assert training.steps is not None
        self._model, self._objective, self._training, self._steps = model, objective, training, training.steps
        self._batches = Batches(objective.strata(), training.batch_questions, training.seed)
        self._weights = {role: tensor(w, model.device) for role, w in self._batches.weights.items()}
        self._optimiser = Optimiser(
            model, self._steps, training.learning_rate, training.weight_decay, rates, second_order
        )
        self._title, self._log = title, dict[int, float]()
        self._labels = generator(training.seed, "labels")
        self._residuals: list[Tensor] = []
        self.target = None
        if objective.outcome is not None and training.td_weight > 0:
            assert isinstance(model, Critic)
            self.target = TargetNetwork(model, objective.outcome)

    def run(self, development: Objective | None) -> Trained[C]:
        """Train, and keep the step with the least cross-entropy on `development`, or else the last."""
        steps, every = self._steps, self._training.eval_every or max(self._steps // 20, 1)
        outcomes = None if self._objective.outcome is None else self._objective.outcome.outcomes
        kept = Checkpoints(self._model, getattr(self._model, "settings", None), self._training, outcomes)
        saved = kept.latest()
        done, losses, selected, best = self._restore(saved) if saved else (0, dict[int, float](), steps, None)
        for step in self.updates(done):
            if development and (step % every == 0 or step == steps) and step not in losses:
                losses[step] = cross_entropy(self._model, development)
                if not np.isfinite(losses[step]):
                    raise SurefootError(f"Training diverged by update {step}. Lower the learning rate.")
                if losses[step] <= min(losses.values()):
                    selected, best = step, self._model.weights()
            if step > done and (step % self._training.target_update_every == 0 or step == steps):
                kept.offer(partial(self._state, step, losses, selected, best), last=step == steps)
        if best:
            self._model.load(best)
        self._model.zero_grad()
        target = self.target
        return Trained(
            self._model.eval(),
            self._log,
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
            "critic": self._model.state_dict(),
            "descent": self._optimiser.state() if step < self._steps else None,
            "labels": self._labels.bit_generator.state,
            "residuals": self._residuals,
            "log": self._log,
            "target": target
            and {name: getattr(target, name) for name in ("refreshes", "inferences", "seconds")},
        }

    def _restore(self, state: dict[str, Any]) -> Any:
        self._model.load_state_dict(state["critic"])
        self._labels.bit_generator.state, self._residuals = state["labels"], state["residuals"]
        self._log = state.get("log", {})
        if state["descent"]:
            self._optimiser.restore(state["descent"])
        if self.target:
            vars(self.target).update(state["target"])
        return state["progress"]

    def updates(self, done: int = 0) -> Iterator[int]:
        """Update the model, yielding the number of updates finished, from `done`.

        The twin is frozen between two copies, so all the targets of that stretch come from one pass.
        """
        training, transitions = self._training, self._objective.outcome
        yield done
        with bar(self._title, self._steps) as advance:
            for first in range(0, self._steps, training.target_update_every):
                count = min(training.target_update_every, self._steps - first)
                decisions, lessons = (self._batches.draw(role, count) for role in ("outcome", "policy"))
                if first < done:
                    advance(count)
                    continue
                targets = decisions if transitions is None else transitions.outcomes[decisions]
                if self.target:
                    self.target.refresh(first)
                    targets = self.target.targets(decisions, training.td_n_step)
                totals = []
                for update, batch in enumerate(zip(decisions, targets, lessons, strict=True)):
                    totals.append(self._optimiser.step_over(self._losses(*batch)))
                    if len(totals) == count:
                        self._log[first + count] = float(torch.stack(totals).mean())
                    advance(1)
                    yield first + update + 1

    def _losses(self, decisions: Array, targets: Array, lessons: Array) -> Iterator[Tensor]:
        """One update's loss, a microbatch at a time. Nothing that is drawn depends on how it is cut."""
        critic, training, name = cast(Critic, self._model), self._training, self._training.loss
        if (transitions := self._objective.outcome) is not None:
            real, bootstrapped = (
                tensor(y, critic.device) for y in (transitions.outcomes[decisions], targets)
            )
            uniforms, self._residuals = None, []
            if name == "paired_brier_pg":
                uniforms = tensor(self._labels.random((len(decisions), LABELS_DRAWN)), critic.device)
            for part, logits in transitions.ask(critic, decisions):
                weights, draws = self._weights["outcome"][part], None if uniforms is None else uniforms[part]
                self._residuals.append(logits.detach().sigmoid() - bootstrapped[part])
                yield mixed_loss(
                    name, logits, real[part], bootstrapped[part], training.td_weight, weights, draws
                )
        if self._objective.policy is not None and len(lessons):
            for part, losses in self._objective.policy.losses(critic, lessons):
                yield losses @ self._weights["policy"][part]


@torch.inference_mode()
def cross_entropy(critic: Any, objective: Objective) -> float:
    """Against real outcomes and the teacher, weighted by task and role as the loss is."""
    total = 0.0
    for role, members, share in objective.strata():
        if role == "outcome" and (transitions := objective.outcome) is not None:
            stated = transitions.answer(critic, members)[:, 0]
            total += share * float(log_losses(stated, transitions.outcomes[members]).mean())
        elif objective.policy is not None:
            parts = objective.policy.losses(critic, members)
            total += share * sum(float(losses.sum()) for _, losses in parts) / len(members)
    return total


def updates_for(decisions: float, each: float, usual: int, most: int) -> int:
    """`each` for every decision. That is raised to the `usual` number, short of learning a few by heart."""
    return int(min(max(each * decisions, min(usual, decisions / 4), _FEWEST_UPDATES), most))
