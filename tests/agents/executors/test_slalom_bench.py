"""The main rows of the slalom bench, on one data set. `benchmarks/slalom.py` computes them all."""

import numpy as np
import pytest

import surefoot
from benchmarks.slalom_paths import plan_miss, share_above, sideways_speed
from surefoot.evaluation.drift import DriftLaw, measured_drift
from surefoot.evaluation.forks import Windows, forked, probe
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT
from surefoot.tasks.slalom.measures import Geometry, clean_routes


@pytest.fixture(scope="module")
def bench(slalom):
    return surefoot.record(slalom, 80, dagger=4, tags=True, bandwidth=0.02)


@pytest.fixture(scope="module")
def tagged(bench):
    return surefoot.fit(bench, bandwidth=0.02, route_tags=True, horizon=1)


@pytest.fixture(scope="module")
def operators(slalom):
    return slalom.unwrapped.teacher


def at_fork(agent, episodes):
    return forked(probe(agent.policy, episodes, 100, 1), agent.encoder.actions, episodes.observations)


def law(operators, gust, gain):
    geometry = Geometry.of(operators)
    return DriftLaw(geometry.leverage * gust * DT, gain, geometry.travel)


def test_every_frame_of_the_bench_has_its_operators_plan(bench, operators):
    assert bench.frames == pytest.approx(14_149, rel=0.05)
    episode = bench[-1]
    route = np.full(len(episode), operators.routes.index(episode.route))
    assert plan_miss(episode.observations, episode.plans, route, operators) == 0


@pytest.mark.parametrize(
    ("head", "executor", "horizon", "reference"),
    [
        ({"plan": "stored"}, "commit", 1, 0.695),
        ({}, "commit", 1, 0.805),
        ({"temperature": 0.25}, "commit", 1, 0.95),
        ({}, "hold", 1, 0.955),
        ({}, "ensemble", 12, 0.09),
        ({"plan": "stored"}, "commit", 12, 0.55),
        ({}, "commit", 12, 0.945),
        ({}, "commit", 40, 0.745),
    ],
)
def test_the_ways_to_commit_match_the_reference(bench, slalom, head, executor, horizon, reference):
    agent = surefoot.fit(bench, bandwidth=0.02, route_tags=True, horizon=1, **head)
    result = surefoot.rollout(agent, slalom, 300, executor=executor, horizon=horizon)
    assert result.success_rate == pytest.approx(reference, abs=0.1)


def test_sharpening_loses_the_mix_of_routes_and_committing_keeps_it(bench, tagged, slalom, operators):
    sharp = surefoot.fit(bench, bandwidth=0.02, route_tags=True, horizon=1, temperature=0)
    played = (surefoot.rollout(agent, slalom, 200).played for agent in (sharp, tagged.but(horizon=12)))
    sharpened, committed = (share_above(episodes, operators.posts[0]) for episodes in played)
    assert abs(committed - 0.5) < 0.12 < abs(sharpened - 0.5)


def test_the_clean_routes_have_ten_fork_windows(tagged, operators):
    routes = clean_routes(operators)
    windows = Windows.where(at_fork(tagged, routes), routes)
    assert (len(windows), windows.lengths.mean()) == (10, pytest.approx(7.4, abs=0.7))


@pytest.mark.parametrize(("horizon", "draws", "changes", "speed"), [(1, 7.9, 13, 0.22), (12, 0.7, 0.8, 0.5)])
def test_deciding_inside_a_fork_dithers(tagged, slalom, horizon, draws, changes, speed):
    result = surefoot.rollout(tagged, slalom, 60, horizon=horizon)
    inside = at_fork(tagged, result.played)
    windows = Windows.where(inside, result.played)
    assert (inside & (result.played.steps % horizon == 0)).sum() / len(windows) == pytest.approx(
        draws, rel=0.2
    )
    assert result.route_changes == pytest.approx(changes, rel=0.4)
    assert 100 * sideways_speed(result.played, windows.starts, windows.lengths) == pytest.approx(
        speed, abs=0.12
    )


def test_the_constants_match_the_reference(operators):
    assert list(vars(Geometry.of(operators)).values()) == pytest.approx([0.81, 0.0074, 0.0155], rel=0.01)


@pytest.mark.parametrize(
    ("gust", "gain", "budget"),
    [(0, 1, np.inf), (0.05, 1, 14.6), (0.08, 1, 5.7), (0.05, 0.95, 9.0), (0.05, 0.85, 5.4), (0, 0.85, 14.0)],
)
def test_budgets_match_the_reference(operators, gust, gain, budget):
    assert law(operators, gust, gain).budget(Geometry.of(operators).room) == pytest.approx(budget, rel=0.02)


@pytest.mark.parametrize(
    ("gust", "gain", "horizon"), [(0.05, 1, 12), (0.05, 1, 40), (0, 0.85, 12), (0, 0.85, 20)]
)
def test_measured_drift_follows_the_law(tagged, operators, gust, gain, horizon):
    env = surefoot.Environment("surefoot/Slalom-v0", {"gust": gust, "gain": gain})
    played = surefoot.rollout(tagged, env, 100, horizon=horizon).played
    drift = measured_drift(played, tagged.encoder.actions.plant, horizon, arm.cup)
    assert drift == pytest.approx(law(operators, gust, gain).rms(horizon), rel=0.12)
