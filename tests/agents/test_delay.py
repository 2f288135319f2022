import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import SurefootError


def stamped(observation):
    """A chunk that says when it was asked for, and which of its steps each is."""
    return np.c_[np.full(12, observation[0]), np.arange(12)]


def commands(agent, steps):
    return [tuple(agent.act([step, 0]).tolist()) for step in steps]


def test_a_late_chunk_starts_at_the_steps_consumed():
    agent = surefoot.wrap(stamped).but(horizon=4, delay=3)
    agent.reset()
    assert commands(agent, range(12)) == [*((0, i) for i in range(7)), *((4, i) for i in range(3, 7)), (8, 3)]


@given(st.integers(1, 6), st.integers(1, 6))
def test_every_command_is_for_its_own_step_and_was_ready_in_time(horizon, delay):
    agent = surefoot.wrap(stamped).but(horizon=horizon, delay=delay)
    agent.reset()
    for step, (asked, index) in enumerate(commands(agent, range(30))):
        assert asked + index == step
        assert asked == 0 or delay <= index < max(horizon, delay) + delay


def held_up():
    """A policy that answers at step 0, and otherwise only when it is let go."""
    go = threading.Event()

    def policy(observation):
        assert observation[0] <= 0 or go.wait(60)
        return stamped(observation)

    return policy, go


def test_a_spike_plays_on_and_an_empty_queue_waits():
    policy, go = held_up()
    agent = surefoot.wrap(policy).but(horizon=4, delay=2, background=True)
    agent.reset()
    assert commands(agent, range(12)) == [(0, index) for index in range(12)]
    threading.Timer(0.05, go.set).start()
    assert commands(agent, [12]) == [(4, 8)]


def test_an_empty_queue_stops_a_robot_that_is_driven_by_rates(recordings):
    policy, go = held_up()
    go.set()
    agent = surefoot.wrap(lambda seen: policy(seen) / 100, data=recordings).but(
        horizon=4, delay=2, background=True
    )
    go.clear()
    agent = replace(agent, guard=None)  # these observations are step numbers
    agent.reset()
    assert commands(agent, range(15))[11:] == [pytest.approx((0, 0.11)), (0, 0), (0, 0), (0, 0)]
    go.set()


def test_a_late_chunk_with_nan_is_never_sent():
    agent = surefoot.wrap(lambda seen: stamped(seen) * (np.nan if seen[0] else 1)).but(horizon=4, delay=2)
    agent.reset()
    with pytest.raises(SurefootError, match="step 4 the policy gave a chunk with NaN"):
        commands(agent, range(8))


@pytest.mark.parametrize("executor", ["commit", "track", "coherent"])
def test_a_delay_plays_alike_in_any_batch(agent, gusty, executor):
    many, few = (
        surefoot.rollout(agent, gusty, n, horizon=4, delay=3, executor=executor).played for n in (30, 4)
    )
    assert np.array_equal(many.actions[: few.frames], few.actions)
    assert all(episode.decisions.steps.max() < len(episode) for episode in many)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"delay": 30}, "longer than"),
        ({"delay": 1, "executor": "ensemble"}, "cannot take"),
        ({"background": True}, "--delay"),
    ],
)
def test_an_impossible_delay_is_refused(agent, changes, cause):
    with pytest.raises(SurefootError, match=cause):
        agent.but(**changes)
