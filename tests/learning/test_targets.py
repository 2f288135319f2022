import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot.agents import controllers
from surefoot.critics.scores import brier_scores, calibration_error
from surefoot.episodes.model import Decisions
from surefoot.learning.targets import mixed_loss, n_step_targets
from surefoot.learning.trainer import TargetNetwork
from surefoot.learning.transitions import Transitions

# A success of five decisions, then a failure of three.
OUTCOMES = np.array([1, 1, 1, 1, 1, 0, 0, 0])
REMAINING = np.array([5, 4, 3, 2, 1, 3, 2, 1])
VALUES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])


@pytest.mark.parametrize(
    ("n", "expected"),
    [
        (1, [0.2, 0.3, 0.4, 0.5, 1, 0.7, 0.8, 0]),
        (2, [0.3, 0.4, 0.5, 1, 1, 0.8, 0, 0]),
        (3, [0.4, 0.5, 1, 1, 1, 0, 0, 0]),
        (5, [1, 1, 1, 1, 1, 0, 0, 0]),
    ],
)
def test_n_step_targets_match_hand_worked_cases(n, expected):
    assert n_step_targets(np.arange(8), OUTCOMES, REMAINING, n, VALUES.take) == pytest.approx(expected)


def test_a_discount_counts_decisions_and_an_unfinished_episode_never_fails():
    targets = n_step_targets(np.arange(8), OUTCOMES, REMAINING, 2, VALUES.take, 0.5, OUTCOMES == 0)
    assert targets == pytest.approx([0.3 / 4, 0.4 / 4, 0.5 / 4, 1 / 4, 1 / 2, 0.8 / 4, 0.8 / 2, 0.8])


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 10), st.booleans())
def test_a_target_never_reaches_into_another_episode(lengths, n, unfinished):
    owners = np.repeat(np.arange(len(lengths)), lengths)
    remaining = np.concatenate([np.arange(length, 0, -1) for length in lengths])
    targets = n_step_targets(
        np.arange(len(owners)), owners, remaining, n, owners.take, 1, np.full(len(owners), unfinished)
    )
    assert targets.tolist() == owners.tolist()


def test_the_bootstrap_weighs_candidates_by_their_recorded_chances():
    class Known(surefoot.Critic):
        """Each candidate is its own probability of success."""

        def forward(self, observation, candidates, steps_left):
            return self.tensor(candidates[:, :, 0, 0]).logit()

    candidates = np.float32([[0.5, 0.5, 0.5], [0.99, 1.0, 0.5], [0.2, 0.7, 0.7]])[..., None, None]
    chances, unused = np.array([[1, 0, 0], [0, 0.1, 0.9], [1, 0, 0]]), np.zeros(3, int)
    decisions = Decisions(np.arange(3), candidates, chances, np.array([0, 2, 0]), unused, unused)
    episode = surefoot.Episode("a", np.zeros((3, 1)), np.zeros((3, 1)), True, decisions=decisions, deadline=3)
    episodes = surefoot.Episodes([episode], surefoot.Schema(observation_names=("x",), action_names=("u",)))
    targets = TargetNetwork(Known(None), Transitions.of(episodes)).targets(np.arange(3), 1)
    assert targets == pytest.approx([0.55, 0.2, 1])


def test_the_mixed_loss_matches_a_hand_worked_case_and_detaches_its_target():
    logit, target = torch.zeros(1, requires_grad=True), torch.tensor([0.7], requires_grad=True)
    loss = mixed_loss("brier", logit, torch.ones(1), target, 0.25)
    loss.backward()
    assert loss.item() == pytest.approx(0.75 * 2 * 0.5**2 + 0.25 * 2 * 0.2**2)
    assert target.grad is None


def test_scores_match_hand_worked_cases():
    stated, outcomes = np.array([0.25, 0.25, 0.95, 0.95]), np.array([0, 1, 1, 1])
    assert brier_scores(stated, outcomes) == pytest.approx([0.125, 1.125, 0.005, 0.005])
    assert calibration_error(stated, outcomes) == pytest.approx((0.25 + 0.05) / 2)


def test_q_greedy_gives_ties_to_the_first_and_spreads_epsilon_over_all():
    greedy = controllers.q_greedy(np.ones((1, 4), bool), np.array([[0.1, 0.8, 0.8, 0.3]]))
    assert controllers.explore(greedy, 0.2)[0] == pytest.approx([0.05, 0.85, 0.05, 0.05])
