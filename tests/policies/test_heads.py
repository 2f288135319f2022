import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError
from surefoot.base.draws import Draws
from surefoot.features.preset import Preset
from surefoot.policies.policy import Request


def two_ways(size=3, count=40, left=0.25):
    """Rates that lead from the origin at a steady speed, a share of them leftward and the rest rightward."""
    rng, episodes = np.random.default_rng(0), []
    for index in range(count):
        actions = np.full((20, size), -1.0 if index < left * count else 1.0) + rng.normal(0, 0.05, (20, size))
        poses = 0.1 * (np.cumsum(actions, axis=0) - actions)
        episodes.append(Episode(str(index), poses.astype(np.float32), actions.astype(np.float32)))
    names = tuple(f"x{i}" for i in range(size))
    return Episodes(tuple(episodes), Schema(observation_names=names, action_names=names))


def speeds_from_origin(agent, count=400):
    origin = np.zeros((count, agent.layout.observation_dim), np.float32)
    proposal = agent.policy.propose(
        {"state": origin, "previous": origin}, Request(1, 12), Draws.at(np.arange(count), 0)
    )
    return proposal.chunks.mean(axis=(1, 2, 3))


@pytest.mark.parametrize("size", [1, 3, 14])
def test_the_kernel_draws_routes_by_mass_and_never_averages_them(size):
    speeds = speeds_from_origin(surefoot.fit(two_ways(size), bandwidth=0.01, horizon=1))
    assert np.abs(speeds) == pytest.approx(1, abs=0.05)
    assert (speeds < 0).mean() == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(("temperature", "share"), [(0.5, 0.1), (0, 0)])
def test_temperature_sharpens_the_routes(temperature, share):
    speeds = speeds_from_origin(surefoot.fit(two_ways(), bandwidth=0.01, temperature=temperature, horizon=1))
    assert (speeds < 0).mean() == pytest.approx(share, abs=0.04)


def test_the_flow_head_keeps_both_routes_and_survives_saving(tmp_path):
    flags = {"head": "flow", "updates": 200, "horizon": 4, "device": "cpu"}
    # Only the data's own temperature keeps its mix. The usual one magnifies any lean of the network.
    mixed = speeds_from_origin(surefoot.fit(two_ways(left=0.5), temperature=1, **flags))
    assert 0.35 < (mixed < 0).mean() < 0.65
    agent = surefoot.fit(two_ways(left=0.5), **flags)
    speeds = speeds_from_origin(agent)
    assert (np.abs(speeds) > 0.6).mean() > 0.8
    agent.save(tmp_path / "agent")
    assert np.array_equal(speeds_from_origin(surefoot.load(tmp_path / "agent")), speeds)


def test_a_pace_speeds_up_positions_and_is_refused_for_rates():
    rates = two_ways(left=0)
    targets = rates.holding(Episode(e.name, e.observations, e.observations + 0.1 * e.actions) for e in rates)
    agent = surefoot.fit(targets, head="flow", preset=Preset(pace=1.5), updates=60, horizon=4)
    assert speeds_from_origin(agent).mean() == pytest.approx(0.1 + 0.15 * 5.5, abs=0.06)
    with pytest.raises(SurefootError, match="pace needs"):
        surefoot.fit(rates, preset=Preset(pace=1.5))


def test_fit_tells_rates_from_positions_and_takes_an_override():
    rates = two_ways()
    targets = rates.holding(Episode(e.name, e.observations, e.observations + 0.1 * e.actions) for e in rates)
    assert [surefoot.inspect(data).actions for data in (rates, targets)] == ["rates", "positions"]
    assert surefoot.fit(targets, actions="rates", horizon=1).encoder.actions.kind == "rates"


def test_failures_are_not_imitated():
    both = two_ways(left=0.5)
    outcomes = [Outcome.FAILURE if episode.actions.mean() < 0 else Outcome.SUCCESS for episode in both]
    labelled = both.holding(
        Episode(e.name, e.observations, e.actions, o) for e, o in zip(both, outcomes, strict=True)
    )
    assert (speeds_from_origin(surefoot.fit(labelled)) > 0).all()


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.booleans())
def test_tiny_or_still_recordings_still_fit(lengths, still):
    rng = np.random.default_rng(sum(lengths))
    frames = [np.float32(not still) * rng.normal(size=(length, 3)).astype(np.float32) for length in lengths]
    episodes = tuple(Episode(str(i), values[:, :2], values[:, 2:]) for i, values in enumerate(frames))
    agent = surefoot.fit(Episodes(episodes, Schema(observation_names=("x", "y"), action_names=("u",))))
    agent.reset(seed=0)
    assert np.isfinite(agent.act([0.1, 0.2])).all()


def test_a_setting_of_the_other_head_is_refused():
    with pytest.raises(SurefootError, match="--bandwidth is a setting of the kernel head"):
        surefoot.fit(two_ways(), head="flow", bandwidth=0.1)


def test_the_pusht_preset_plays_in_the_real_simulator(public_data):
    agent = surefoot.fit(public_data / "pusht.zarr", preset="pusht", head="kernel")
    result = surefoot.rollout(agent, "gym_pusht:gym_pusht/PushT-v0", 6)
    assert agent.encoder.angles == (4,)
    assert result.score > 0.5
