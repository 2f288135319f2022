"""`track` plays a gripper as planned, and is advised only for a robot that moves freely."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot import Environment, Episode, Episodes, Schema
from surefoot.agents.executors import EXECUTORS, Stage
from surefoot.policies.policy import Proposal

GRIPPING = ["fetch", "assembly", "box-close", "coffee-push", "stick-pull", "peg-insert-side", "door"]


def reaches(seed=0, *, wall=np.inf, beside=None, gripper=False, lag=0.0, delay=0, noise=0.001):
    """A point that goes right and up at 0.02 a step. `beside` gives more columns from the (T, 2) path."""
    rng, episodes = np.random.default_rng(seed), []
    for index in range(12):
        commands = 0.4 + 0.2 * np.sin(np.arange(40)[:, None] / (4, 7) + rng.uniform(0, 7, 2))
        path, speed = [rng.normal(0, 0.02, 2)], np.zeros(2)
        for command in np.r_[np.zeros((delay, 2)), commands][:39]:
            speed += (command - speed) / (1 + lag)
            path.append(np.minimum(path[-1] + 0.05 * speed + rng.normal(0, noise, 2), (wall, np.inf)))
        seen = np.c_[path, beside(np.array(path), rng)] if beside else np.array(path)
        sent = np.c_[commands, np.where(np.arange(40) < 20, 1, -1)] if gripper else commands
        episodes.append(Episode(str(index), seen, sent))
    names = [tuple(f"{role}{i}" for i in range(x.shape[1])) for role, x in (("x", seen), ("u", sent))]
    return Episodes(tuple(episodes), Schema(observation_names=names[0], action_names=names[1]))


def pushed(path, rng):
    return np.maximum(path[:, 0], rng.uniform(0.3, 0.5))


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"gripper": True}, "gripper"),
        ({"wall": 0.78}, "x0 is sometimes held back"),
        ({"beside": pushed}, "x2 moves"),
    ],
)
def test_a_gripper_a_contact_or_an_object_rules_track_out(how, reason):
    advice = surefoot.advise(reaches(**how))
    assert advice.executor == "commit"
    assert reason in advice.executor_reason


@pytest.mark.parametrize(
    "beside",
    [
        None,
        lambda path, rng: rng.normal(size=len(path)),
        lambda path, rng: np.c_[np.full(len(path), rng.random()), np.arange(len(path))],
        lambda path, rng: rng.random(2) - path,
        lambda path, rng: np.diff(path, axis=0, prepend=path[:1]),
    ],
    ids=["nothing", "noise", "a goal and a clock", "the way to a goal", "velocity"],
)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), lag=st.sampled_from([0, 1]), noise=st.floats(0, 0.005))
def test_a_free_robot_is_advised_track_whatever_else_it_observes(beside, seed, lag, noise):
    assert surefoot.advise(reaches(seed, beside=beside, lag=lag, noise=noise)).executor == "track"


@pytest.mark.parametrize(("gust", "dagger"), [(0, 0), (0.1, 0), (0.05, 2)])
def test_the_slalom_is_advised_track(gust, dagger):
    recorded = surefoot.record(Environment("surefoot/Slalom-v0", {"gust": gust}), 20, dagger=dagger)
    assert surefoot.advise(recorded).executor == "track"


@pytest.mark.parametrize("name", GRIPPING)
def test_no_task_of_the_manipulation_suite_is_advised_track(public_data, name):
    advice = surefoot.advise(public_data / f"manipulation/{name}.npz")
    assert advice.executor == "commit"
    assert "track" not in " ".join(advice.notes)


def followed(agent, episode, steps=12):
    """The commands of `track`, told to play an episode's and shown what came of them."""
    size = episode.actions.shape[1]
    stage = Stage(agent.encoder, 1, steps, len(episode), np.full(size, -9.0), np.full(size, 9.0))
    executor, row, sent = EXECUTORS["track"](stage), np.zeros(1, int), []
    for step, seen in enumerate(episode.observations[: 2 * steps, None]):
        if step % steps == 0:
            chunk = episode.actions[np.minimum(step + np.arange(len(episode)), len(episode) - 1)]
            executor.start(row, seen, Proposal(chunk[None, None], row[None]), row)
        sent.append(executor.command(seen)[0])
    return np.array(sent), episode.actions[: 2 * steps]


def test_on_fetch_it_plays_the_gripper_as_planned(public_data):
    recorded = surefoot.read(public_data / "manipulation/fetch.npz")
    agent = surefoot.fit(recorded, head="kernel", horizon=1)
    for episode in recorded.items[:10]:
        sent, planned = followed(agent, episode, 8)
        np.testing.assert_allclose(sent[:, 3], planned[:, 3], atol=1e-6)


@pytest.mark.parametrize("gripper", [False, True])
def test_a_slow_robot_that_responds_as_recorded_is_sent_its_plan(gripper):
    recorded = reaches(lag=2, delay=1, noise=1e-6, gripper=gripper)
    np.testing.assert_allclose(
        *followed(surefoot.fit(recorded, head="kernel", horizon=1), recorded[0]), atol=0.02
    )


def test_with_a_gripper_it_still_mends_a_shove():
    recorded = reaches(gripper=True)
    shoved = recorded[0].observations - np.outer(np.arange(40) > 2, [0.03, 0])
    agent = surefoot.fit(recorded, head="kernel", horizon=1)
    sent, planned = followed(agent, Episode("shoved", shoved, recorded[0].actions))
    assert (sent - planned)[3] == pytest.approx([0.7 * (0.03 - 2 * 3 * 0.001) / 0.05, 0, 0], abs=0.12)


@pytest.mark.slow
def test_on_fetch_it_keeps_up_with_commit(public_data):
    agent = surefoot.fit(public_data / "manipulation/fetch.npz", head="flow", horizon=12)
    env = "gymnasium_robotics:FetchPickAndPlace-v4"
    commit, track = surefoot.sweep(agent, env, 75, executors=["commit", "track"]).rows
    assert track.success_rate > max(commit.success_rate - 0.12, 0.25)
