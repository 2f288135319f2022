"""Recompute the slalom's tables beside the reference values.

The references are from the lesson "Commit: action chunks" (jacobljh/jiahuanglin.github.io). Each of its
success rates comes from 200 courses on one data set.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import typer
from common import PLANTS, mean_and_interval, print_table, slalom
from slalom_paths import plan_miss, share_above, sideways_speed

import surefoot
from surefoot.evaluation.drift import DriftLaw, measured_drift
from surefoot.evaluation.forks import Windows, forked, probe
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT
from surefoot.tasks.slalom.measures import Geometry, clean_routes

# What is played: its settings, and the reference's success and share above the first post, in per cent.
WAYS = {
    "One stored frame's command, every step": ({"plan": "stored"}, 69.5, 46.5),
    "The route's mean command, every step": ({}, 80.5, 48.5),
    "The same at temperature 0.25": ({"temperature": 0.25}, 95.0, None),
    "Always the heavier route": ({"temperature": 0}, 96.5, 83.0),
    "One route held throughout": ({"executor": "hold"}, 95.5, 57.0),
    "The last 12 plans averaged": ({"executor": "ensemble", "horizon": 12}, 9.0, 40.0),
    "One stored plan, 12 steps": ({"plan": "stored", "horizon": 12}, 55.0, 58.0),
    "The route's mean plan, 12 steps": ({"horizon": 12}, 94.5, 57.0),
    "The nearest frame, every step": ({"plan": "nearest"}, None, None),
}
SWEPT = (1, 8, 12, 20, 40)
BUDGETS = (np.inf, 14.6, 5.7, 9.0, 5.4, 14.0)
SWEEPS = (
    (89.5, 99.0, 99.0, 100, 99.0),
    (80.5, 94.0, 94.5, 91.5, 74.5),
    (59.5, 71.5, 66.5, 66.5, 40.0),
    (75.5, 89.0, 82.5, 76.5, 25.0),
    (74.5, 70.0, 69.0, 11.5, 0),
    (88.0, 97.5, 98.0, 0, 0),
)
DRIFTS = {
    (0.05, 1, 1): 0.20,
    (0.05, 1, 12): 0.70,
    (0.05, 1, 40): 1.24,
    (0, 0.85, 12): 1.29,
    (0, 0.85, 20): 2.15,
}
OPERATORS = slalom().unwrapped.teacher
GEOMETRY = Geometry.of(OPERATORS)
PROBED = 50  # courses whose every frame is probed for forks


class Bench:
    """One bench data set, and what is played from it."""

    def __init__(self, seed, courses):
        self.seed, self.courses = seed, courses
        self.data = surefoot.record(slalom(), 80, dagger=4, tags=True, bandwidth=0.02, seed=seed)
        self.agent, self._played = cache(self._fit), {}

    def _fit(self, plan="mean", temperature=1):
        return surefoot.fit(
            self.data, bandwidth=0.02, route_tags=True, plan=plan, temperature=temperature, horizon=1
        )

    def play(self, gust=0.05, gain=1, horizon=1, executor="commit", **head):
        if (key := (gust, gain, horizon, executor, *head.items())) not in self._played:
            agent = self.agent(**head).but(executor=executor, horizon=horizon)
            self._played[key] = surefoot.rollout(agent, slalom(gust, gain), self.courses, seed=self.seed)
        return self._played[key]

    def at_fork(self, episodes):
        agent = self.agent()
        return forked(probe(agent.policy, episodes, 100, 1), agent.encoder.actions, episodes.observations)

    def probed(self, **how):
        played = self.play(**how).played
        played = played.holding(played.items[:PROBED])
        return played, self.at_fork(played)


class Visits(NamedTuple):
    """How an agent met forks in its own episodes."""

    per_episode: float
    length: float  # steps
    draws: float  # decisions taken in a visit


def visits(played, at_fork):
    windows, parts = Windows.where(at_fork, played), np.split(at_fork, np.cumsum(played.lengths)[:-1])
    draws = sum(part[episode.decisions.steps].sum() for part, episode in zip(parts, played, strict=True))
    count = max(len(windows), 1)
    return Visits(len(windows) / len(played), windows.lengths.sum() / count, draws / count)


def fork_measures(bench):
    """Each measure's name, reference and value."""
    routes = clean_routes(OPERATORS)
    windows = Windows.where(bench.at_fork(routes), routes)
    yield "Frames of each operator", 7075, bench.data.frames / 2
    yield "Fork windows on the clean routes", 10, len(windows)
    yield "Their mean length", 7.4, windows.lengths.mean()
    yield "The shortest", 4, windows.lengths.min()
    yield "The longest", 10, windows.lengths.max()
    met = {horizon: visits(*bench.probed(horizon=horizon)) for horizon in (1, 4, 8, 12)}
    yield "Windows visited in a course, H = 1", 4.7, met[1].per_episode
    yield "Their length", 7.9, met[1].length
    for horizon, reference in zip(met, (7.9, 2.0, 1.0, 0.7), strict=True):
        yield f"Draws in a visit, H = {horizon}", reference, met[horizon].draws
    for horizon, reference in {1: 13.0, 8: 1.4, 12: 0.8, 40: 0.4}.items():
        yield (
            f"Route changes in a course, H = {horizon}",
            reference,
            bench.play(horizon=horizon).route_changes,
        )
    for horizon, reference in {1: 169, 12: 15}.items():
        yield f"Draws in a course, H = {horizon}", reference, bench.play(horizon=horizon).draws
    for horizon, reference in {1: 0.22, 12: 0.50}.items():
        played, at_fork = bench.probed(gust=0, horizon=horizon)
        speed = 100 * sideways_speed(played, **vars(Windows.where(at_fork, played)))
        yield f"Sideways speed in a window, no gust, H = {horizon} (cm a step)", reference, speed
    for name, reference, how in (("drawn every step", 10.5, {}), ("held", 0, {"executor": "hold"})):
        yield (
            f"Failures with no gust, {name} (%)",
            reference,
            100 * (1 - bench.play(gust=0, **how).success_rate),
        )
    for name, reference, how in (("one frame", 30.8, {"plan": "stored"}), ("route mean", 21.6, {})):
        hit = [episode.outcome is surefoot.Outcome.FAILURE for episode in bench.play(**how).played]
        yield f"Collisions, {name} (%)", reference, 100 * np.mean(hit)
    played, at_fork = bench.probed(horizon=12)
    away = ~at_fork
    for plan, horizon, reference in (
        ("stored", 12, 0.88),
        ("stored", 40, 1.29),
        ("mean", 12, 0.35),
        ("mean", 40, 0.53),
    ):
        proposal = probe(bench.agent(plan=plan).policy, played, 1, horizon)
        miss = plan_miss(
            played.observations[away], proposal.chunks[away, 0], proposal.routes[away, 0], OPERATORS
        )
        yield f"Miss of the {plan} plan away from forks, H = {horizon} (cm)", reference, 100 * miss


def law(gust, gain):
    return DriftLaw(GEOMETRY.leverage * gust * DT, gain, GEOMETRY.travel)


def measure(bench, found):
    for name, (how, _, _) in WAYS.items():
        found["way", name].append(100 * bench.play(**how).success_rate)
        found["above", name].append(100 * share_above(bench.play(**how).played, OPERATORS.posts[0]))
    for name, reference, value in fork_measures(bench):
        found["fork", name, reference].append(value)
    for plant in PLANTS:
        for horizon in SWEPT:
            found["sweep", plant, horizon].append(100 * bench.play(*plant, horizon).success_rate)
    for case in DRIFTS:
        drift = measured_drift(
            bench.play(*case).played, bench.agent().encoder.actions.plant, case[2], arm.cup
        )
        found["drift", case].append(100 * drift)


def report(found):
    def ours(*key, digits=1):
        return mean_and_interval(found[key], digits)

    rows = [
        (n, ours("way", n), rate or "", ours("above", n), above or "") for n, (_, rate, above) in WAYS.items()
    ]
    print_table(
        "Ways to commit", ("Played", "Success %", "Reference", "Above the first post %", "Reference"), rows
    )
    rows = [(key[1], ours(*key, digits=2), key[2]) for key in found if key[0] == "fork"]
    print_table("Forks", ("Measure", "Surefoot", "Reference"), rows)

    rows = [
        ("c (m/rad)", f"{GEOMETRY.leverage:.3f}", 0.81),
        ("l (cm)", f"{100 * GEOMETRY.travel:.3f}", 0.74),
        ("Room (cm)", f"{100 * GEOMETRY.room:.3f}", 1.55),
    ]
    print_table("Constants", ("Constant", "Surefoot", "Reference"), rows)
    laws = {case: 100 * law(*case[:2]).rms(case[2]) for case in DRIFTS}
    rows = [(*case, ours("drift", case, digits=2), f"{laws[case]:.2f}", DRIFTS[case]) for case in DRIFTS]
    print_table("Drift, in cm", ("Gust", "Gain", "H", "Measured", "The law", "Reference"), rows)

    budgets, rows = [law(*plant).budget(GEOMETRY.room) for plant in PLANTS], []
    gaps = [np.mean(found["way", name]) - rate for name, (_, rate, _) in WAYS.items() if rate]
    for plant, budget, theirs, rates in zip(PLANTS, budgets, BUDGETS, SWEEPS, strict=True):
        cells = [f"{ours('sweep', plant, h)} [{rate}]" for h, rate in zip(SWEPT, rates, strict=True)]
        rows.append(("{}, {}".format(*plant), f"{budget:.1f} [{theirs}]".replace("inf", "none"), *cells))
        gaps += [np.mean(found["sweep", plant, h]) - rate for h, rate in zip(SWEPT, rates, strict=True)]
    print_table(
        "Success % by horizon [reference]", ("Gust, gain", "Budget", *(f"H = {h}" for h in SWEPT)), rows
    )

    gaps = np.abs(gaps)
    budget_gap = np.abs(np.divide(budgets[1:], BUDGETS[1:]) - 1).max()
    drift_gap = max(abs(np.mean(found["drift", case]) / laws[case] - 1) for case in DRIFTS)
    print(f"\nThe {len(gaps)} success rates are {gaps.mean():.1f} points from the reference on average,")
    print(f"and {gaps.max():.1f} at the worst. Budgets are within {budget_gap:.1%} of the reference.")
    print(f"Measured drift is within {drift_gap:.1%} of the law.")


def main(data_sets: int = 8, courses: int = 1000, seed: int = 0):
    found = defaultdict(list)
    for index in range(data_sets):
        measure(Bench(seed + index, courses), found)
    report(found)


if __name__ == "__main__":
    typer.run(main)
