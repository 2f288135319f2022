from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import surefoot
from surefoot import Outcome, SurefootError
from surefoot.base.statistics import difference, wilson


def plain_loop(agent, env, seed):
    observation, _ = env.reset(seed=seed)
    agent.reset(seed=seed)
    actions, ended = [], False
    while not ended:
        actions.append(agent.act(observation))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        ended = terminated or truncated
    return np.array(actions), info["is_success"]


def test_the_slalom_passes_gymnasiums_checker():
    with pytest.warns(UserWarning, match="symmetric and normalized"):
        check_env(gym.make("surefoot/Slalom-v0", lag=0.05, delay=1).unwrapped)


@pytest.mark.parametrize("executor", ["commit", "track", "adaptive", "coherent", "ensemble"])
def test_a_loaded_agent_in_a_plain_loop_plays_the_episodes_of_rollout(tmp_path, wide_agent, gusty, executor):
    wide_agent.but(executor=executor).save(tmp_path / "agent")
    loaded, env = surefoot.load(tmp_path / "agent"), gym.make(gusty.id, **gusty.arguments)
    for episode in surefoot.rollout(tmp_path / "agent", gusty, 4).played:
        actions, succeeded = plain_loop(loaded, env, episode.seed)
        np.testing.assert_allclose(actions, episode.actions, atol=1e-5)
        assert succeeded == (episode.outcome is Outcome.SUCCESS)
    assert loaded.success_probability is None


def test_episodes_depend_on_neither_workers_nor_batch(agent, gusty):
    alone, spread, few = (
        surefoot.rollout(agent, gusty, count, horizon=12, workers=workers).played
        for count, workers in ((520, 1), (520, 2), (7, 1))
    )
    assert np.array_equal(alone.actions, spread.actions)
    assert np.array_equal(alone.actions[: few.frames], few.actions)


def test_recording_and_testing_share_no_seed(agent, slalom, recordings):
    assert not {e.seed for e in recordings} & {e.seed for e in surefoot.rollout(agent, slalom, 80).played}


def test_a_missed_deadline_is_a_failure(agent):
    played = surefoot.rollout(agent, surefoot.Environment("surefoot/Slalom-v0", deadline=10), 3).played
    assert [(episode.outcome, len(episode)) for episode in played] == [(Outcome.TIMEOUT, 10)] * 3


def test_dictionary_observations_are_flattened(agent, slalom):
    def by_joint():
        env, one = gym.make(slalom.id), gym.spaces.Box(-1e3, 1e3, (1,))
        space = gym.spaces.Dict(b_elbow=one, a_shoulder=one)
        return gym.wrappers.TransformObservation(
            env, lambda q: {"b_elbow": q[1:], "a_shoulder": q[:1]}, space
        )

    gym.register("ByJoint-v0", by_joint, max_episode_steps=235)
    flat, keyed = (surefoot.rollout(agent, env, 3).played for env in (slalom, "ByJoint-v0"))
    np.testing.assert_allclose(keyed.actions, flat.actions, atol=1e-5)


def test_sizes_that_do_not_fit_are_refused(agent):
    with pytest.raises(SurefootError, match=r"observations of 2 numbers.*Pendulum-v1 has 3"):
        surefoot.rollout(agent, "Pendulum-v1", 1)


@pytest.mark.parametrize(
    ("observation", "message"),
    [([0.0, np.nan], r"observation\[1\] is nan"), ([0.0], "needs 2"), ("up", "numbers")],
)
def test_act_refuses_a_bad_observation(agent, observation, message):
    playing = replace(agent)
    playing.reset(seed=0)
    with pytest.raises(SurefootError, match=message):
        playing.act(observation)


@given(st.integers(1, 400).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials))))
def test_wilsons_interval_is_scipys(counts):
    assert wilson(*counts) == pytest.approx(binomtest(*counts).proportion_ci(method="wilson"), abs=1e-6)


def test_the_interval_of_a_difference_matches_newcombes_example():
    assert difference(np.arange(70) < 56, np.arange(80) < 48) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_paired_intervals_cover_the_true_difference():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        luck = rng.random(100)
        low, high = difference(
            luck < 0.8, np.where(rng.random(100) < 0.3, rng.random(100), luck) < 0.7, paired=True
        )
        covered += low <= 0.1 <= high
    assert 0.93 <= covered / 400 <= 0.99
