import numpy as np
import pytest
from scipy.stats import ttest_1samp

from surefoot.base.balanced import balanced_lead, balanced_mean, balanced_rate
from surefoot.critics.settings import Baselines
from surefoot.learning.games.scores import Truth


def test_tasks_weigh_equally():
    estimate = balanced_mean(
        np.array([[1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 0]]), np.array(list("aaaabb")), np.arange(6)
    )
    assert (estimate.mean, estimate.by_seed) == (0.5625, (0.375, 0.75))


def test_one_task_of_independent_values_gets_students_interval():
    values = np.random.default_rng(0).normal(size=9)
    interval = balanced_mean(values, np.zeros(9), np.arange(9)).interval
    assert interval == pytest.approx(tuple(ttest_1samp(values, 0).confidence_interval()))


def test_repeating_each_episodes_decisions_does_not_narrow_the_interval():
    columns = np.random.default_rng(0).normal(size=12), np.arange(12) % 2, np.arange(12)
    repeated = (np.repeat(column, 50) for column in columns)
    assert balanced_mean(*repeated).interval == pytest.approx(balanced_mean(*columns).interval)


def test_intervals_cover_the_truth_when_seeds_and_layouts_both_matter():
    rng, tasks, layouts = np.random.default_rng(0), np.arange(120) // 40, np.arange(120) // 5
    covered = [
        balanced_mean(
            rng.normal(0, 0.4, (5, 1)) + rng.normal(size=24)[layouts] + rng.normal(size=(5, 120)),
            tasks,
            layouts,
        ).sign
        == 0
        for _ in range(500)
    ]
    assert 0.93 < np.mean(covered) < 0.99


def test_agreement_on_a_few_cases_is_not_certainty():
    won, kinds = np.ones(10, bool), (np.zeros(10), np.arange(10))
    assert balanced_rate(won, *kinds).interval == pytest.approx((0.722, 1), abs=1e-3)
    assert balanced_lead(won, won, *kinds).interval == pytest.approx((-0.3, 0.3))
    assert balanced_rate(won, np.zeros(10), np.zeros(10)).interval is None


def test_scores_are_taken_within_each_task():
    truth = Truth(np.array([1.0, 1, 1, 0]), np.array(list("aaab")), np.arange(4), np.zeros(4))
    stated = truth.constant({"a": Baselines(constant=0.9, by_time=())})
    assert truth.brier(stated).mean == pytest.approx((0.02 + 0.5) / 2)
    assert truth.nll(stated).mean == pytest.approx(-np.log(0.9 * 0.5) / 2)
    assert truth.ece(stated) == pytest.approx((0.1 + 0.5) / 2)
