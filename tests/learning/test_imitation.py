"""A policy's training: its log, its weights for each episode, and a warm start."""

import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError

pytestmark = pytest.mark.usefixtures("single_thread")

LEFT = np.arange(20) < 10


@pytest.fixture(scope="module")
def forking():
    """Ten episodes go left from the origin, and ten go right."""
    rng, episodes = np.random.default_rng(0), []
    for index, left in enumerate(LEFT):
        actions = rng.normal(-1 if left else 1, 0.05, (20, 2))
        episodes.append(Episode(str(index), 0.1 * (actions.cumsum(axis=0) - actions), actions))
    return Episodes(tuple(episodes), Schema(observation_names=("x", "y"), action_names=("dx", "dy")))


@pytest.fixture(scope="module")
def leftward(forking):
    return surefoot.fit(forking, updates=75, horizon=4, weights=LEFT, device="cpu")


def share_left(agent):
    origin = np.zeros((1, 2), np.float32)
    chunks = agent.policy.sample({"state": origin, "previous": origin}, 100)
    return (chunks.mean(axis=(2, 3)) < 0).mean()


def test_the_log_of_losses_falls_and_is_saved(leftward, tmp_path):
    losses = leftward.history["losses"]
    assert list(losses) == [25, 50, 75]
    assert losses[75] < losses[25]
    leftward.save(tmp_path / "agent")
    assert list(surefoot.load(tmp_path / "agent").history["losses"].values()) == list(losses.values())


def test_a_warm_start_goes_on_from_a_copy_and_follows_new_weights(forking, leftward, tmp_path):
    leftward.save(tmp_path / "agent")
    warm = surefoot.fit(forking, init_checkpoint=tmp_path / "agent", updates=25, weights=LEFT, device="cpu")
    assert warm.history["losses"][25] < leftward.history["losses"][25] / 2
    assert (warm.encoder, warm.playing) == (leftward.encoder, leftward.playing)
    turned = surefoot.fit(forking, init_checkpoint=leftward, updates=75, weights=~LEFT, device="cpu")
    assert share_left(turned) < 0.05
    assert share_left(leftward) > 0.95


def test_a_weight_stays_with_its_episode_when_failures_are_left_out(forking):
    first = forking[0]
    failures = [
        Episode(f"failed-{i}", first.observations.copy(), first.actions, Outcome.FAILURE) for i in range(10)
    ]
    weights = np.r_[np.ones(10), ~LEFT]
    agent = surefoot.fit(
        forking.holding([*failures, *forking]), updates=75, horizon=4, weights=weights, device="cpu"
    )
    assert share_left(agent) < 0.05


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"updates": 1, "weights": [1]}, "for each of the 20 episodes"),
        ({"updates": 1, "weights": [-1] * 20}, "0 or more"),
        ({"updates": 1, "weights": [0] * 20}, "has a weight of 0"),
        ({"head": "kernel", "weights": LEFT}, "a head that is trained"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(forking, flags, message):
    with pytest.raises(SurefootError, match=message):
        surefoot.fit(forking, **flags)


def test_a_warm_start_needs_a_trained_head_and_keeps_its_settings(forking, leftward):
    with pytest.raises(SurefootError, match="whose head is trained"):
        surefoot.fit(forking, init_checkpoint=surefoot.fit(forking, bandwidth=0.1, horizon=1))
    with pytest.raises(SurefootError, match="--chunk comes from --init-checkpoint"):
        surefoot.fit(forking, init_checkpoint=leftward, chunk=20)
