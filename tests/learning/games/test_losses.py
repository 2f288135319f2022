import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from surefoot import SurefootError
from surefoot.learning.batches import Batches, apportion
from surefoot.learning.objective import Objective
from surefoot.learning.targets import LABELS_DRAWN, outcome_losses, paired_brier_pg, policy_losses


@given(st.floats(-5, 5), st.sampled_from([0.0, 1.0, 0.3]), st.sampled_from([2, 5, LABELS_DRAWN]))
def test_paired_brier_pg_has_briers_expected_gradient(logit, target, draws):
    """Exactly: the gradient depends only on how many labels are successes, which is binomial."""
    successes = torch.arange(draws + 1)
    uniforms = (torch.arange(draws) >= successes[:, None]).double()
    logits = torch.full((draws + 1,), logit, dtype=torch.double, requires_grad=True)
    paired_brier_pg(logits, torch.full_like(logits, target), uniforms).sum().backward()
    p = 1 / (1 + np.exp(-logit))
    expected = binom.pmf(successes, draws, p) @ logits.grad.numpy()
    assert expected == pytest.approx(4 * (p - target) * p * (1 - p), abs=1e-12)


def test_paired_brier_pg_by_hand():
    # p = 0.8, Y = 1, M = 2, labels (1, 0): v = 1, r = (1, 0) and b = (0.8 − 0.2, 0.8 − 0.8).
    loss = paired_brier_pg(torch.tensor([0.8]).logit(), torch.ones(1), torch.tensor([[0.1, 0.9]]))
    assert loss.item() == pytest.approx(-0.4 * np.log(0.8), abs=1e-6)


def test_the_other_losses_by_hand():
    logits, outcomes = torch.tensor([0.8, 0.8]).logit(), torch.tensor([1.0, 0.0])
    assert outcome_losses("brier", logits, outcomes).tolist() == pytest.approx([0.08, 1.28], abs=1e-6)
    assert outcome_losses("ce", logits, outcomes).tolist() == pytest.approx(-np.log([0.8, 0.2]), abs=1e-6)


def test_a_move_that_is_not_offered_adds_no_loss_and_no_gradient():
    logits = torch.tensor([[0.0, -torch.inf, float(np.log(3))]], requires_grad=True)
    loss = policy_losses(logits, torch.tensor([[0.5, 0.0, 0.5]]))
    loss.backward()
    assert loss.item() == pytest.approx(-0.5 * np.log(0.25 * 0.75))
    assert logits.grad.tolist()[0] == pytest.approx([-0.25, 0, 0.25])


class Tasks:
    def __init__(self, *counts):
        self.tasks = np.repeat(np.arange(len(counts)), counts)


def test_a_batch_of_24_has_two_policy_and_six_outcome_questions_for_each_task():
    outcome, policy = Tasks(900, 90, 3), Tasks(5, 50, 500)
    batches = Batches(Objective(outcome, policy, retention=0.25).strata(), 24, seed=17)
    for role, questions, count in (("outcome", outcome, 6), ("policy", policy, 2)):
        for batch in batches.draw(role, 10):
            assert np.bincount(questions.tasks[batch]).tolist() == [count] * 3


@pytest.mark.parametrize("size", [6, 7, 23, 100])
def test_weights_undo_the_rounding(size):
    outcome, policy = Tasks(900, 90, 3), Tasks(5, 50, 500)
    batches = Batches(Objective(outcome, policy, retention=0.1).strata(), size, seed=0)
    for role, questions, share in (("outcome", outcome, 0.9), ("policy", policy, 0.1)):
        tasks = questions.tasks[batches.draw(role, 1)[0]]
        assert np.bincount(tasks, batches.weights[role]) == pytest.approx([share / 3] * 3)


def test_without_balance_every_question_is_as_likely():
    outcome = Tasks(900, 100)
    drawn = Batches(Objective(outcome, by_task=False).strata(), 100, seed=0).draw("outcome", 50)
    assert outcome.tasks[drawn].mean() == pytest.approx(0.1, abs=0.02)


def test_batches_do_not_depend_on_how_many_are_drawn_at_once():
    strata = Objective(Tasks(90, 9), Tasks(5, 50), retention=0.25).strata()
    whole, parts = Batches(strata, 9, seed=3), Batches(strata, 9, seed=3)
    assert np.array_equal(whole.draw("outcome", 10), np.vstack([parts.draw("outcome", n) for n in (3, 7)]))
    assert whole.digest() == parts.digest() != Batches(strata, 9, seed=3).digest()


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=8), st.integers(0, 50))
def test_apportioning_fills_the_batch_and_leaves_nobody_out(shares, spare):
    counts = apportion(np.array(shares), len(shares) + spare)
    assert counts.sum() == len(shares) + spare
    assert counts.min() >= 1


def test_a_batch_too_small_for_every_task_and_role_is_refused():
    with pytest.raises(SurefootError, match="Raise --batch-questions"):
        apportion(np.ones(6), 5)
