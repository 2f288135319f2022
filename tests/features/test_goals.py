import numpy as np
import pytest

from surefoot import Episode, Episodes, Outcome, Schema
from surefoot.features.encoder import Encoder
from surefoot.features.features import Feature, compute
from surefoot.features.goals import find_goal, in_hindsight
from surefoot.features.preset import Frame, Preset
from surefoot.policies.coverage import suits_the_kernel


def journeys(count=40, outcome=Outcome.UNKNOWN, frames=60):
    """The columns: a box that ends at 100; a hand that ends at a cup; that cup; a speed; and noise."""
    rng, episodes, share = np.random.default_rng(0), [], np.linspace(0, 1, frames)
    for index in range(count):
        box, hand, cup = rng.uniform(0, 50), rng.uniform(-9, -5), rng.uniform(0, 5)
        columns = [
            box + share * (rng.normal(100, 1) - box),
            hand + share * (rng.normal(cup, 0.05) - hand),
            np.full(frames, cup),
            np.sin(np.pi * share),
            rng.normal(size=frames),
        ]
        seen = np.float32(columns).T
        episodes.append(Episode(str(index), seen, seen[:, :2] + 1, outcome))
    return Episodes(tuple(episodes), Schema(observation_names=tuple("abcde"), action_names=("u", "v")))


def test_a_goal_is_a_place_or_a_meeting_that_the_episodes_come_to():
    place, meeting = find_goal(journeys(), (), ())[::3]
    assert (place.columns, place.minus, meeting.columns, meeting.minus) == ((0,), (), (1,), (2,))
    assert (*place.point, *meeting.point) == pytest.approx((100, 0), abs=0.5)


def test_there_is_no_goal_in_the_robots_own_place_in_failures_or_in_a_few_episodes():
    assert [feature.columns for feature in find_goal(journeys(), (), own=(0, 1))[::3]] == [(1,)]
    assert find_goal(journeys(outcome=Outcome.FAILURE), (), ()) == find_goal(journeys(5), (), ()) == ()


def test_an_angles_goal_may_lie_where_it_wraps():
    rng = np.random.default_rng(0)
    turns = [np.linspace(rng.uniform(1, 3), rng.normal(0, 0.02), 9) % (2 * np.pi) for _ in range(30)]
    episodes = tuple(Episode("", np.float32(turn)[:, None], np.ones((9, 1), "f")) for turn in turns)
    offset, *_ = find_goal(
        Episodes(episodes, Schema(observation_names=("a",), action_names=("u",))), (0,), ()
    )
    assert offset.angle
    assert offset.point == pytest.approx((0,), abs=0.02)


def test_in_hindsight_the_place_reached_takes_the_place_of_the_goal():
    now, reached = np.float32([[1, 2, 0.5]]), np.float32([[4, 6, 3]])
    stated, moved = (
        (Feature(columns=(0, 1), point=point, frame=2, squash=9),) for point in ((50, 60), (4, 6))
    )
    assert in_hindsight(stated, now, now, reached) == pytest.approx(compute(moved, now, now))


def test_a_chunk_comes_back_from_a_moving_frame():
    episodes, preset = journeys(), Preset(actions="positions", chunk_frame=Frame(origin=(0, 1), angle=3))
    encoder, at = Encoder.fit(episodes, preset), episodes.observed(np.arange(20, 27))
    chunks = np.random.default_rng(0).normal(size=(7, 3, 4, 2))
    relative = encoder.relative(at["state"], chunks)
    assert encoder.absolute(at["state"], relative) == pytest.approx(chunks, abs=1e-4)
    assert encoder.chunk_inputs(at, chunks).shape == (7, 3, encoder.chunk_input_size(4))


def test_recordings_suit_the_kernel_if_they_lie_close_or_are_too_few_to_hold_some_out(recordings):
    every = recordings, journeys(), journeys(4)
    assert [suits_the_kernel(data, Encoder.fit(data, Preset())) for data in every] == [True, False, True]
