"""Columns are matched by name, and rates by number."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from named_arm import JOINTS, REST, Arm, demonstrations, first_command, fitted

import surefoot
from surefoot import Environment, Schema, SurefootError
from surefoot.agents.observations import flatten

FETCH = "gymnasium_robotics:FetchPickAndPlace-v4"
CROSSED = ("wrist.pos", "shoulder.pos", "gripper.pos", "elbow.pos")


@pytest.fixture(scope="module")
def arm():
    return fitted()


@given(order=st.permutations(range(4)))
def test_a_dictionary_of_joints_is_read_by_name(arm, order):
    named = {JOINTS[i]: REST[i] for i in order} | {"elbow.vel": 7, "timestamp": 1e9}
    assert np.array_equal(first_command(arm, named), first_command(arm, REST))


def test_a_real_arms_own_joint_names(public_data):
    recorded = surefoot.read(public_data / "so101_bimanual_desk_v30")
    agent, pose = surefoot.fit(recorded, bandwidth=10, horizon=8), recorded[0].observations[0]
    joints = [name.partition("[")[2][:-1] for name in recorded.schema.observation_names]
    assert np.abs(first_command(agent, dict(zip(joints, pose, strict=True))) - pose).max() < 15


@pytest.mark.parametrize(
    ("names", "observation"),
    [
        (["observation_b", "observation_a"], {"a": 2, "b": 1}),
        (["observation.state.b.pos", "observation.state.a.pos"], {"a.pos": 2, "b.pos": 1}),
        (["observation.state[main_b]", "observation.state[main_a]"], {"a.pos": 2, "b.pos": 1}),
        (["obs.z_x", "obs.z_y", "obs.goal_x", "obs.goal_y"], {"goal": [3, 4], "z": [1, 2]}),
        (["obs.z[0]", "obs.a[0]", "obs.z[1]"], {"a": [2], "z": [1, 3]}),
        (
            ["robot0_eef[0]", "robot0_eef[1]", "object[0]"],
            {"object-state": [3], "robot0_eef": [1, 2], "x": 9},
        ),
        (["observation.state[0]", "observation.env[0]"], {"agent_pos": [1], "env": [2]}),
        (["obs[0]", "obs[1]", "obs[2]"], {"observation": [2, 3], "goal": [1]}),
    ],
)
def test_the_usual_spellings_match(names, observation):
    layout = Schema(observation_names=names, action_names=("a",))
    assert flatten(observation, layout).tolist() == list(range(1, len(names) + 1))


@pytest.mark.parametrize("keys", [(*JOINTS[:3], "claw.pos"), ("a", "b", "c", "d")])
def test_a_key_that_matches_nothing_is_refused(arm, keys):
    with pytest.raises(SurefootError, match=r"lacks .*gripper\.pos"):
        first_command(arm, dict(zip(keys, REST, strict=True)))


@pytest.mark.parametrize("form", ["vector", "joints"])
def test_a_robot_that_lists_its_joints_otherwise_plays_the_same(arm, form):
    usual = surefoot.rollout(arm, "Arm-v0", 3).played
    crossed = surefoot.rollout(arm, Environment("Arm-v0", {"order": CROSSED, "form": form}), 3).played
    assert crossed.succeeded.all()
    assert np.array_equal(crossed.actions, usual.actions)
    assert crossed.schema == usual.schema
    assert surefoot.replay(crossed).mismatches == 0


def test_a_robot_with_other_joints_is_refused(arm, monkeypatch):
    monkeypatch.setattr(Arm, "sent", [])
    with pytest.raises(SurefootError, match=r"gripper\.pos.*claw\.pos"):
        surefoot.rollout(arm, Environment("Arm-v0", {"order": (*JOINTS[:3], "claw.pos")}), 1)
    assert not Arm.sent


def test_a_log_whose_joints_are_in_another_order_is_refused(arm):
    log = demonstrations()
    crossed = log.schema.but(observation_names=[f"observation.{name}[0]" for name in sorted(JOINTS)])
    with pytest.raises(SurefootError, match="another order"):
        surefoot.advise(replace(log, schema=crossed), agent=arm)


def test_unnamed_recordings_show_up_keys_in_the_wrong_order():
    with pytest.raises(SurefootError, match=r"fit in the order shoulder\.pos, elbow\.pos, wrist"):
        first_command(fitted(named=False), dict(zip(JOINTS, REST, strict=True)))


def test_fetch_in_its_own_key_order_is_refused_and_in_the_documented_one_plays(public_data):
    recorded = surefoot.read(public_data / "manipulation/fetch.npz")
    own = recorded.holding(replace(e, observations=np.roll(e.observations, -6, axis=1)) for e in recorded)
    right, wrong = (surefoot.fit(each, bandwidth=0.05, horizon=4) for each in (recorded, own))
    assert surefoot.rollout(right, FETCH, 3).faults == 0
    with pytest.raises(SurefootError, match="fit in the order observation, achieved_goal, desired_goal"):
        surefoot.rollout(wrong, FETCH, 3)


def test_a_robot_at_another_rate_is_refused(arm):
    with pytest.raises(SurefootError, match=r"30 steps a second.*200"):
        surefoot.rollout(arm, Environment("Arm-v0", {"fps": 200}), 1)


def test_episodes_are_stored_at_the_rate_that_they_were_played_at(arm):
    assert surefoot.rollout(arm, Environment("Arm-v0", {"fps": 31}), 1).played.schema.fps == 31


def test_the_speed_of_a_window_is_no_rate(arm, monkeypatch):
    make = Arm.__init__

    def windowed(env, **arguments):
        make(env, **arguments)
        env.metadata |= {"render_modes": ["human"], "render_fps": 60}

    monkeypatch.setattr(Arm, "__init__", windowed)
    assert surefoot.rollout(arm, "Arm-v0", 1).played.schema.fps == 30


def test_a_recorder_keeps_to_its_agents_rate(arm, tmp_path):
    with pytest.raises(SurefootError, match=r"30 steps a second.*200"):
        surefoot.Recorder(tmp_path / "log", arm, fps=200)


def test_a_recorder_takes_commands_by_name(tmp_path):
    recorder = surefoot.Recorder(tmp_path / "log")
    recorder.step({"b.pos": 2, "a.pos": 1}, {"b.pos": 20, "a.pos": 10})
    recorder.step({"a.pos": 3, "b.pos": 4}, {"a.pos": 30, "b.pos": 40})
    recorder.finish(True)
    log = surefoot.read(tmp_path / "log")
    assert log.schema.action_names == ("action[a.pos]", "action[b.pos]")
    assert np.array_equal(log.actions, 10 * log.observations)


@pytest.mark.parametrize("keys", [("observation/x", "observation/y"), ("obs_x", "action_last")])
def test_a_wrapped_policys_own_keys_match_again(keys):
    agent = surefoot.wrap(lambda _: [[0.5]])
    assert first_command(agent, dict.fromkeys(keys, (1.0, 2.0))).tolist() == [0.5]


def test_a_lone_image_of_another_camera_is_refused():
    from surefoot.agents.observations import observe
    from surefoot.episodes.cameras import Camera

    layout = Schema(observation_names=("x", "c"), action_names=("a",), cameras=[Camera(name="top", size=1)])
    with pytest.raises(SurefootError, match="camera top, and the observation has wrist"):
        observe([{"x": 1, "wrist": np.zeros((4, 4, 3), np.uint8)}], layout)
