"""What holds of every executor, for any horizon, batch, action space and observations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from surefoot.agents.executors import EXECUTORS, Stage
from surefoot.features.actions import ROUTE_STEPS
from surefoot.policies.policy import Proposal

SEEDS, HORIZONS, STEPS = st.integers(0, 2**32), st.integers(1, 40), 25
WIDE = np.full(2, -9.0), np.full(2, 9.0)


@pytest.fixture(scope="module")
def tagged(slalom):
    return surefoot.fit(surefoot.record(slalom, 6, tags=True), bandwidth=0.02, route_tags=True, horizon=1)


def drive(agent, seeds, paths, ends, limits=None):
    """The (T, B, A) commands along these paths, and for each row the steps at which it decided."""
    player, commands, decisions = agent.player(seeds, None, limits), [], [[] for _ in seeds]
    for step, observations in enumerate(paths):
        sent, decided = player.act({"state": observations}, step < ends)
        commands.append(sent)
        for row in decided.rows if decided else ():
            decisions[row].append(step)
    return np.array(commands), decisions


def wandering(recordings, rng, rows):
    """(T, B, O) recorded stretches, with noise that is slight for some rows and wild for others."""
    starts, noise = rng.integers(100, size=rows), 10 ** rng.uniform(-4, 0, (rows, 1))
    paths = recordings.observations[starts + np.arange(STEPS)[:, None]]
    return (paths + noise * rng.normal(size=paths.shape)).astype(np.float32)


@pytest.mark.parametrize("name", EXECUTORS)
@settings(max_examples=15)
@given(horizon=HORIZONS, rows=st.integers(1, 5), candidates=st.sampled_from([1, 3]), seed=SEEDS)
def test_a_row_plays_as_it_would_alone_within_its_limits(
    tagged, recordings, name, horizon, rows, candidates, seed
):
    rng, agent = (
        np.random.default_rng(seed),
        tagged.but(executor=name, horizon=horizon, candidates=candidates),
    )
    paths, seeds = wandering(recordings, rng, rows), rng.integers(2**63, size=rows)
    ends, limits = (
        np.r_[rng.integers(1, STEPS, rows - 1), STEPS],
        np.sort(rng.normal(0, 0.3, (2, 2)).astype("f4")),
    )
    together, decisions = drive(agent, seeds, paths, ends, limits)
    alone, own = drive(agent, seeds[-1:], paths[:, -1:], ends[-1:], limits)
    np.testing.assert_allclose(together[:, -1:], alone, atol=1e-6)
    assert decisions[-1] == own[0]
    assert ((limits[:, 0] <= together) & (together <= limits[:, 1])).all()
    for steps, end in zip(decisions, ends, strict=True):
        if EXECUTORS[name].steady:
            assert steps == list(range(0, end, horizon))
        assert steps[0] == 0 < end - steps[-1]
        assert np.diff([*steps, end]).max() <= horizon


@given(horizon=HORIZONS, delay=st.integers(1, 8), seed=SEEDS)
def test_a_late_decision_arrives_after_exactly_its_delay(tagged, recordings, horizon, delay, seed):
    agent, rng = tagged.but(horizon=min(horizon, 40 - delay), delay=delay), np.random.default_rng(seed)
    _, (steps,) = drive(agent, np.array([seed]), wandering(recordings, rng, 1), np.array([STEPS]))
    period = max(agent.playing.horizon, delay)
    assert steps == [0, *range(agent.playing.horizon + delay, STEPS, period)]


@given(horizon=HORIZONS, seed=SEEDS)
def test_commit_sends_the_chosen_chunk_as_it_stands(tagged, horizon, seed):
    rng, here, rows = np.random.default_rng(seed), np.zeros((3, 2)), np.arange(3)
    executor = EXECUTORS["commit"](Stage(tagged.encoder, 3, horizon, 40, *WIDE))
    chunks, played = rng.normal(size=(3, 4, 40, 2)).astype(np.float32), rng.integers(4, size=3)
    executor.start(rows, here, Proposal(chunks, np.zeros((3, 4), int)), played)
    sent = np.stack([executor.command(here) for _ in range(horizon)], axis=1)
    assert np.array_equal(sent, chunks[rows, played, :horizon])
    assert executor.due(here).all()


@given(horizon=HORIZONS, age=st.integers(0, 45), seed=SEEDS)
def test_coherent_measures_the_decayed_gap_to_the_rest_of_its_chunk(tagged, horizon, age, seed):
    here, row = np.zeros((1, 2)), np.zeros(1, int)
    executor = EXECUTORS["coherent"](Stage(tagged.encoder, 1, horizon, 40, *WIDE))
    old, new = np.random.default_rng(seed).normal(size=(2, 1, 5, executor.length, 2)).astype(np.float32)
    assert not executor.mismatch(row, new).any()
    executor.start(row, here, Proposal(old, row[None]), row)
    for _ in range(age):
        executor.command(here)
    rest = old[0, 0, age : age + ROUTE_STEPS]
    gaps = np.linalg.norm((new[0, :, : len(rest)] - rest) * tagged.encoder.actions.route_units, axis=2)
    np.testing.assert_allclose(executor.mismatch(row, new)[0], gaps @ 0.9 ** np.arange(len(rest)), rtol=1e-5)


@given(gain=st.floats(0.6, 1.5), delay=st.integers(0, 3), seed=SEEDS)
def test_track_brings_any_such_plant_onto_the_plan(tagged, gain, delay, seed):
    plant = tagged.encoder.actions.plant
    actions = tagged.encoder.actions.but(low=(-9, -9), high=(9, 9))
    stage = Stage(tagged.encoder.but(actions=actions), 1, 40, 40, *WIDE)
    executor, row, pose = EXECUTORS["track"](stage), np.zeros(1, int), np.zeros((1, 2))
    angle = np.random.default_rng(seed).uniform(0, 7)
    chunk = np.tile(np.float32([np.cos(angle), np.sin(angle)]) / 3, (1, 1, 40, 1))
    executor.start(row, pose, Proposal(chunk, row[None]), row)
    queue = [np.zeros((1, 2))] * delay
    for _ in range(30):
        queue.append(executor.command(pose))
        pose = pose + gain * plant.moves(queue.pop(0))
    step = plant.moves(chunk[0, 0, 0])
    assert np.linalg.norm(pose - 30 * step) < 0.5 * np.linalg.norm(step)
