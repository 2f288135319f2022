"""A forecaster states no more than is known."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import Environment, Outcome
from surefoot.workflows.reporting.critic import score_page

SLALOM = "surefoot/Slalom-v0"
START = gym.make(SLALOM).reset(seed=0)[0]


@pytest.fixture(scope="module")
def steady(agent):
    return agent.but(horizon=8)


@pytest.fixture(scope="module")
def calm(steady):
    return surefoot.rollout(steady, Environment(SLALOM, {"gust": 0.03}), 100).played


@pytest.fixture(scope="module")
def hopeful(steady):
    """With the odds of a calm day."""
    return surefoot.improve(steady, Environment(SLALOM, {"gust": 0.01}), 60, rounds=2).agent


def stated(agent, observation=START, **episode):
    agent.reset(seed=0, **episode)
    agent.act(observation)
    return agent.success_probability, agent.alarm


def test_odds_that_the_new_episodes_contradict_are_replaced(hopeful):
    assert stated(hopeful)[0] > 0.95
    stormy = Environment(SLALOM, {"gust": 0.3})
    live = surefoot.improve(hopeful, stormy, 24, rounds=2)
    logged = surefoot.improve(hopeful, rollouts=surefoot.rollout(hopeful, stormy, 40).played)
    for result in (live, logged):
        assert result.agent.identity == hopeful.identity
        assert stated(result.agent)[0] == pytest.approx(result.success_before, abs=0.06)


def test_odds_that_they_bear_out_are_kept(hopeful):
    result = surefoot.improve(hopeful, Environment(SLALOM, {"gust": 0.01}), 12, seed=1)
    assert result.agent.forecaster is hopeful.forecaster


def test_a_network_that_learnt_noise_gives_way_to_the_plain_rate(steady, calm):
    luck = np.random.default_rng(0).random(len(calm)) < 0.7
    noise = calm.holding(
        replace(e, outcome=Outcome.SUCCESS if won else Outcome.FAILURE)
        for e, won in zip(calm, luck, strict=True)
    )
    run = surefoot.train(noise.holding(noise.items[:30]), steps=200, eval_every=200, td_weight=0)
    assert run.test.episodes == 30
    assert run.test.plain_rate
    assert stated(surefoot.attach(steady, run.critic))[0] == (luck[:30].sum() + 0.5) / 31
    fresh = surefoot.score(run.critic, noise)
    assert fresh.brier < 1.05 * fresh.prior_brier


def test_a_score_is_never_from_one_episode(steady, gusty):
    assert surefoot.improve(steady, gusty, 12).forecast.episodes == 4


def test_with_a_dead_sensor_it_states_nothing_and_sounds(hopeful):
    stated(hopeful)
    for _ in range(hopeful.playing.horizon):
        hopeful.act([START[0], 0])
    assert (hopeful.success_probability, hopeful.alarm) == (None, True)


def test_a_refused_observation_leaves_no_odds_standing(hopeful):
    stated(hopeful)
    with pytest.raises(surefoot.SurefootError, match="zero"):
        hopeful.act(np.zeros(2))
    assert (hopeful.success_probability, hopeful.alarm) == (None, True)


def test_a_deadline_counts_for_the_successes_that_met_it(steady, calm):
    mixed = calm.holding([replace(e, outcome=Outcome.FAILURE) for e in calm.items[:2]] + list(calm.items[2:]))
    agent = surefoot.attach(steady, surefoot.train(mixed, steps=20).critic)
    lengths = mixed.lengths[mixed.succeeded]
    assert stated(agent, deadline=lengths.min() - 1) == (None, True)
    middle = int(np.median(lengths))
    in_time = (mixed.succeeded & (mixed.lengths <= middle)).mean()
    assert stated(agent, deadline=middle)[0] == pytest.approx(in_time, abs=0.01)


lengths = st.lists(st.integers(1, 30), max_size=12).map(sorted)


@given(lengths, lengths.filter(len), st.integers(0, 40))
def test_the_plain_rate_is_that_of_the_episodes_still_running_give_or_take_one(successes, failures, step):
    from surefoot.critics.experience import Experience

    rate = Experience(successes=successes, failures=failures).plain_rate(np.array([step]))[0]
    step = min(step, max(successes + failures) - 1)
    won, running = (sum(length > step for length in each) for each in (successes, successes + failures))
    assert won / (running + 1) < rate < (won + 1) / (running + 1)


@pytest.mark.parametrize(
    ("gap", "failures", "said"),
    [
        ((-1e-5, -1e-6), 20, "not clearly better"),
        ((-0.1, -0.05), 3, "not clearly better than a simple baseline's, with only 3 failures"),
        ((-0.1, -0.05), 20, "beats both baselines: its Brier score is 15.0\N{NO-BREAK SPACE}% lower (95"),
    ],
)
def test_a_claim_needs_a_margin_and_carries_its_caveat(steady, calm, gap, failures, said):
    outcomes = [Outcome.FAILURE] * failures + [Outcome.SUCCESS] * (50 - failures)
    first, second = (
        calm.holding(replace(e, outcome=outcome) for e, outcome in zip(part, outcomes, strict=True))
        for part in (calm.items[:50], calm.items[50:])
    )
    score = surefoot.score(surefoot.train(first, steps=2).critic, second)
    score = replace(score, brier=0.5 + np.mean(gap), prior_brier=0.5, time_brier=0.5, gap_interval=gap)
    vars(score).update(plain_rate=False)
    assert said in score_page(score).conclusion
