from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import Episode, Episodes, Schema, SurefootError
from surefoot.evaluation.drift import DriftLaw
from surefoot.features.plant import identify
from surefoot.tasks.slalom import arm


def played_on(agent, **plant):
    return surefoot.rollout(agent, surefoot.Environment("surefoot/Slalom-v0", plant), 20, horizon=4).played


@given(st.floats(1e-4, 1), st.floats(0.5, 1.5), st.floats(1e-3, 1), st.floats(1e-3, 10))
def test_the_budget_solves_its_equation(noise, gain, travel, room):
    steps = DriftLaw(noise, gain, travel).budget(room)
    assert abs(1 - gain) * travel * steps + 2 * noise * steps**0.5 == pytest.approx(room)


@pytest.mark.parametrize(("gain", "lag", "delay"), [(1, 0, 0), (0.85, 0.05, 1), (1.2, 0.1, 0), (1, 0, 2)])
def test_the_plant_is_identified_from_rollouts(wide_agent, gain, lag, delay):
    plant = identify(played_on(wide_agent, gust=0.02, gain=gain, lag=lag, delay=delay), ())
    assert (plant.delay, plant.lag) == (delay, pytest.approx(lag / 0.05))
    np.testing.assert_allclose(plant.map / 0.05, gain * np.eye(2), atol=0.03)
    assert plant.noise == pytest.approx([0.001, 0.001], rel=0.1)


def test_advice_depends_on_the_agent(recordings, agent, wide_agent):
    narrow, wide = (surefoot.advise(recordings, agent=each) for each in (agent, wide_agent))
    assert narrow.horizon == agent.playing.horizon == 1
    assert 6 <= wide.lower == wide.horizon == wide_agent.playing.horizon <= 10 < wide.upper
    assert (wide.feasible, wide.executor, wide.seconds) == (True, "track", wide.horizon / 20)


def test_the_forks_are_where_the_routes_cross(recordings, wide_agent):
    by_name = {episode.name: episode for episode in recordings}
    forks = surefoot.advise(recordings, agent=wide_agent).forks[:20]
    middles = np.array([by_name[fork.episode].observations[fork.start + fork.length // 2] for fork in forks])
    assert arm.cup(middles)[:, 1] == pytest.approx(0.55, abs=0.03)


def test_a_worse_plant_or_less_room_lowers_the_upper_bound(recordings, agent):
    usual = surefoot.advise(recordings, agent=agent)
    for plant in ({"gust": 0.08}, {"gain": 0.85}, {"gain": 1.15}, {"delay": 1}):
        assert (
            surefoot.advise(recordings, agent=agent, rollouts=played_on(agent, **plant)).upper
            < 0.6 * usual.upper
        )
    assert surefoot.advise(recordings, agent=agent, room=usual.room / 2).upper == usual.upper // 4
    assert surefoot.advise(recordings, agent=agent, rollouts=played_on(agent, gust=0)).upper is None


def test_latency_is_a_hard_bound_and_crossing_is_explained(recordings, agent):
    advice = surefoot.advise(recordings, agent=agent, latency=1.5)
    assert (advice.horizon, advice.lower, advice.feasible) == (30, 30, False)
    assert "The bounds cross" in advice.notes[0]


def test_latency_needs_a_frame_rate(recordings):
    with pytest.raises(SurefootError, match="--fps"):
        surefoot.advise(
            replace(recordings, schema=recordings.schema.model_copy(update={"fps": None})), latency=0.1
        )


def test_a_pause_calls_for_a_horizon_that_outlasts_it():
    rng, episodes = np.random.default_rng(0), []
    for index in range(20):
        speeds = np.r_[np.ones(20), np.zeros(rng.integers(14, 18)), np.ones(20)]
        targets = np.cumsum(speeds, dtype=np.float32)[:, None]
        episodes.append(Episode(str(index), targets - speeds[:, None].astype(np.float32), targets))
    advice = surefoot.advise(Episodes(tuple(episodes), Schema(observation_names=("x",), action_names=("x",))))
    assert "pause" in advice.lower_reason
    assert 3 <= advice.lower <= 18


@pytest.mark.parametrize("name", ["so101_bimanual_desk_v30", "unitree_g1_bottle_v21", "reachy2_apple_v20"])
def test_real_arms_get_a_fraction_of_a_second_for_a_reason(public_data, name):
    advice = surefoot.advise(public_data / name)
    assert 0.1 <= advice.seconds <= 1
    assert "stale" in advice.upper_reason
    assert any("thin" in note for note in advice.notes) == name.startswith("reachy2")
