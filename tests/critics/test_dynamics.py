from dataclasses import replace

import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError
from surefoot.critics.settings import Training
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.learning.improve import discount_for
from surefoot.learning.td import fit_critic

DEADLINE = 12


def walks(count=150):
    """Random steps forward along a line, which succeed on passing 5."""
    rng, episodes = np.random.default_rng(0), []
    for index in range(count):
        steps = rng.uniform(0, 1, (DEADLINE, 1)).astype(np.float32)
        places = np.cumsum(steps, axis=0)
        length, outcome = int((places <= 5).sum()) + 1, Outcome.SUCCESS if places[-1] > 5 else Outcome.TIMEOUT
        episodes.append(
            Episode(str(index), (places - steps)[:length], steps[:length], outcome, deadline=DEADLINE)
        )
    return Episodes(tuple(episodes), Schema(observation_names=("x",), action_names=("step",)))


@pytest.fixture(scope="module")
def hasty():
    episodes = walks()
    training = Training(steps=300, td_n_step=2)
    return fit_critic(
        episodes, Encoder.fit(episodes, Preset()), 2, DEADLINE, training, discount=np.exp(-1 / 4)
    ).model


def at(place):
    return dict.fromkeys(("state", "previous"), np.full((1, 1), place, np.float32))


def test_it_foresees_where_a_chunk_leads(hasty):
    chunks = np.float32([[0.1, 0.2], [0.9, 0.5]])[None, :, :, None]
    foreseen = hasty.foresight.look_ahead(at(1), chunks)[0, :, -hasty.settings.encoder.state_input_size]
    assert foreseen == pytest.approx([1.3, 2.4], abs=0.05)


def test_with_a_discount_it_prefers_the_quicker_success_whatever_the_clock_says(hasty):
    chunks = np.float32([[0.2, 0.2], [0.8, 0.8]])[None, :, :, None]
    slow, quick = early = hasty.probabilities(at(2), chunks, DEADLINE)[0]
    assert quick > 1.2 * slow
    assert np.array_equal(early, hasty.probabilities(at(2), chunks, 1)[0])


def test_a_critic_with_a_discount_cannot_forecast(hasty):
    with pytest.raises(SurefootError, match="does not read the clock"):
        surefoot.attach(surefoot.fit(walks(), horizon=2), hasty)


@pytest.mark.parametrize(("timeouts", "steps"), [(8, 4), (4, 8), (1, np.inf), (0, np.inf)])
def test_the_discount_follows_the_share_of_failures_that_ran_out_of_time(timeouts, steps):
    short = walks(1)[0].first(3)
    failures = [
        replace(short, outcome=Outcome.TIMEOUT if i < timeouts else Outcome.FAILURE) for i in range(8)
    ]
    assert discount_for(walks(1).holding(failures), DEADLINE, surefoot.ImproveConfig()) == pytest.approx(
        np.exp(-1 / steps)
    )
