from dataclasses import replace

import numpy as np
import pytest

import surefoot
from benchmarks.slalom_paths import share_above
from surefoot import SurefootError
from surefoot.agents.executors import EXECUTORS, Stage
from surefoot.agents.executors.track import HEADROOM
from surefoot.policies.policy import Proposal

HARD = {"gust": 0.08, "gain": 0.85, "lag": 0.05, "delay": 1}


def play(agent, plant, episodes=200, **how):
    return surefoot.rollout(agent, surefoot.Environment("surefoot/Slalom-v0", plant), episodes, **how)


def test_plain_recordings_give_a_good_policy_with_their_mix_of_routes(agent):
    result = play(agent, {}, 400)
    assert result.success_rate >= 0.92
    assert share_above(result.played, -0.3) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    "plant", [{"gust": 0.08}, {"gain": 0.85}, HARD, {"gain": 1.3, "lag": 0.1, "delay": 3}]
)
def test_track_stays_stable_and_within_its_headroom(agent, recordings, plant):
    result = play(agent, plant, executor="track")
    assert result.success_rate >= 0.98
    low, high = recordings.actions.min(axis=0), recordings.actions.max(axis=0)
    assert (np.abs(result.played.actions - (low + high) / 2) <= HEADROOM * (high - low) / 2 + 1e-6).all()


def test_track_keeps_inside_the_action_space(agent):
    layout = agent.layout.but(action_limits=[(-0.1, 0.1)] * 2)
    narrow = replace(agent, encoder=agent.encoder.but(layout=layout))
    assert np.abs(play(narrow, {}, 5, executor="track").played.actions).max() == pytest.approx(0.1)


def test_track_identifies_a_map_that_mixes_and_hides_columns(recordings):
    mixing = np.array([[2.0, 1.0], [0.0, -3.0]], np.float32)
    noise = np.random.default_rng(0).normal(size=(235, 1)).astype(np.float32)
    layout = recordings.schema.but(observation_names=("noise", "a", "b"))
    episodes = [
        replace(e, observations=np.c_[noise[: len(e)], e.observations @ mixing.T]) for e in recordings
    ]
    plant = surefoot.fit(
        surefoot.Episodes(tuple(episodes), layout), bandwidth=1, horizon=1
    ).encoder.actions.plant
    assert plant.columns == (1, 2)
    np.testing.assert_allclose(plant.map, 0.05 * mixing, atol=0.004)


def test_track_refuses_with_its_reason_elsewhere(recordings):
    rng = np.random.default_rng(0)
    unrelated = recordings.holding(
        replace(e, actions=rng.permutation(e.actions - e.actions.mean(0))) for e in recordings
    )
    for data, kind, reason in (
        (recordings, "positions", "are positions"),
        (unrelated, None, "no column changes"),
    ):
        with pytest.raises(SurefootError, match=reason):
            surefoot.fit(data, actions=kind, bandwidth=0.02, horizon=1).but(executor="track")


def test_ensembling_matches_the_naive_average(agent):
    chunks = np.random.default_rng(0).normal(size=(20, 5, 2)).astype(np.float32)
    executor = EXECUTORS["ensemble"](Stage(agent.encoder, 1, 5, 40, np.full(2, -9), np.full(2, 9)))
    here, row = np.zeros((1, 2)), np.zeros(1, int)
    for step, chunk in enumerate(chunks):
        executor.start(row, here, Proposal(chunk[None, None], row[None]), row)
        said = [chunks[earlier, step - earlier] for earlier in range(max(step - 4, 0), step + 1)]
        expected = np.average(said, axis=0, weights=np.exp(-0.01 * np.arange(len(said))))
        assert executor.command(here)[0] == pytest.approx(expected, abs=1e-5)


def test_coherent_decides_at_every_step_without_dithering(slalom):
    tagged = surefoot.fit(surefoot.record(slalom, 40, tags=True), bandwidth=0.02, route_tags=True, horizon=1)
    drawn, coherent = (play(tagged, {}, 30, executor=name) for name in ("commit", "coherent"))
    assert coherent.draws == coherent.played.lengths.mean()
    assert coherent.route_changes < 1 < 8 < drawn.route_changes


def test_adaptive_commits_only_at_forks_and_while_the_plan_holds(wide_agent):
    calm, gusty = (play(wide_agent, {"gust": gust}, 20, executor="adaptive").played for gust in (0, 0.1))
    calm, gusty = (np.concatenate([np.diff(e.decisions.steps) for e in played]) for played in (calm, gusty))
    assert set(calm) == {1, 12}
    assert gusty.max() < 12


def test_adaptive_keeps_up_with_the_best_fixed_horizon(agent, gusty):
    best = surefoot.sweep(agent, gusty, 400, [1, 4, 12]).best
    assert surefoot.rollout(agent, gusty, 400, executor="adaptive").success_rate > best.success_rate - 0.04
