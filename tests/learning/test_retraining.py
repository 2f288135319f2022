from dataclasses import replace

import numpy as np
import pytest
from table import demonstrations

import surefoot
from surefoot import Episode, Episodes, Schema
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.learning.evidence import chance_of_gain
from surefoot.learning.retraining import advantages
from surefoot.learning.selection import Trials
from surefoot.policies.policy import MlpSettings

TABLE = "table:Table-v0"
QUICK = {"retraining": {"steps": 150, "learning_rate": 2e-3}, "valuing": {"steps": 100, "td_n_step": 8}}


@pytest.fixture(scope="module")
def carrier():
    return surefoot.fit(demonstrations(10))


@pytest.fixture(scope="module")
def novice():
    return surefoot.fit(demonstrations(10), head="mlp", updates=55)


def test_ten_demonstrations_serve_for_new_places_with_no_flag(carrier):
    assert carrier.policy.settings.head == "mlp"
    assert carrier.playing.horizon > 1  # for its gripper
    assert surefoot.rollout(carrier, TABLE, 50).success_rate >= 0.9


def test_a_saved_agent_keeps_its_demonstrations_and_its_play(carrier, tmp_path):
    carrier.save(tmp_path / "agent")
    loaded = surefoot.load(tmp_path / "agent")
    assert loaded.identity == carrier.identity
    assert np.array_equal(loaded.demonstrations.actions, carrier.demonstrations.actions)
    first, second = (surefoot.rollout(agent, TABLE, 2).played for agent in (carrier, loaded))
    assert np.array_equal(first.actions, second.actions)


def test_improve_retrains_a_weak_policy_and_remembers_its_successes(novice):
    weights, result = novice.policy.weights(), surefoot.improve(novice, TABLE, 60, **QUICK)
    assert [r.plays for r in result.rounds] == ["as given", "varying", "retrained"]
    before, after = (surefoot.rollout(agent, TABLE, 50).success_rate for agent in (novice, result.agent))
    assert result.improved
    assert after > before + 0.2
    assert (result.agent.chooser, result.agent.playing.spread) == (None, 0)
    assert result.agent.valid_forecaster
    assert len(result.agent.demonstrations) == 10 + sum(r.played.succeeded.sum() for r in result.rounds)
    assert all(np.array_equal(values, novice.policy.weights()[name]) for name, values in weights.items())


def test_a_retrained_policy_that_does_worse_is_not_kept(carrier):
    spoiling = QUICK | {"retraining": {"steps": 2, "learning_rate": 10}}
    result = surefoot.improve(carrier, TABLE, 24, **spoiling)
    assert result.rounds[-1].success_rate < 0.5
    assert (result.improved, result.agent.identity) == (False, carrier.identity)


def test_frames_that_get_nowhere_have_the_least_advantage(carrier):
    def dawdling(episode):
        frames = np.sort(np.r_[np.arange(len(episode)), [4] * 12])
        return replace(episode, observations=episode.observations[frames], actions=episode.actions[frames])

    shown = demonstrations(30)
    episodes = shown.holding([*map(dawdling, shown.items[:5]), *shown.items[5:]])
    found = advantages(carrier, episodes, surefoot.ImproveConfig(), "cpu")
    stuck = (episodes.owners < 5) & (episodes.steps >= 4) & (episodes.steps < 9)
    assert found[stuck].mean() < found[~stuck].mean() - 1


def test_held_out_episodes_drop_the_mirror_where_left_is_not_like_right():
    shown = demonstrations(12)
    drifting = shown.holding(replace(e, actions=e.actions + np.float32([0.8, 0.8, 0, 0])) for e in shown)
    for episodes, mirror in ((shown, True), (drifting, False)):
        encoder = Encoder.fit(shown, Preset())
        settings, _ = Trials(episodes, 0, "cpu").tuned(MlpSettings(updates=600), encoder, encoder)
        assert settings.mirror is mirror


def test_the_chance_of_a_gain():
    def played(wins, count):
        episodes = [Episode("", [[i]], [[0]], i < wins) for i in range(count)]
        return Episodes(episodes, Schema(observation_names=("x",), action_names=("u",)))

    assert chance_of_gain(played(5, 10), played(5, 10)) == pytest.approx(0.5)
    assert chance_of_gain(played(1, 1), played(0, 1)) == pytest.approx(5 / 6, abs=0.005)


def test_a_chooser_for_it_gets_varied_chunks(novice):
    played = surefoot.rollout(novice, TABLE, 12).played
    chooser = surefoot.train(played, agent=novice, discount=0.95, steps=5).critic
    playing = surefoot.attach(novice, chooser, choose=True).playing
    assert (playing.spread, playing.spread_on_hardware) == (0.3, False)


def test_demonstrations_may_be_another_agents_rollouts(carrier):
    copy = surefoot.fit(surefoot.rollout(carrier, TABLE, 6).played, head="mlp", updates=20, weights=[1] * 6)
    assert surefoot.improve(copy, TABLE, 12, **QUICK).rounds[-1].plays == "retrained"
