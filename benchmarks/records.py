"""The robots' records, all with default settings. Each is measured on 1,000 episodes that nothing else plays.

Results are kept in FOLDER, so a second run prints the tables, or adds the rows and seeds that they lack.
"""

import json
import os
import time
from functools import cache
from pathlib import Path

import numpy as np
import tasks
import typer
from common import PUSHT, mean_and_interval, print_table, slalom

import surefoot
from surefoot.base.statistics import wilson

EPISODES, TEST_SEED, FORECAST_SEED = 1000, 7000, 8000
ENVS = {
    "pusht": PUSHT,
    "no-preset": PUSHT,
    "slalom": slalom(gust=0.08),
    "ferry": "tasks:Ferry-v0",
    "crane": "tasks:Crane-v0",
}
ROWS = [  # a task, and a budget of rollouts or "forecast"
    *("pusht/0", "pusht/300", "pusht/3500", "no-preset/0", "no-preset/3500"),
    *(f"{task}/{budget}" for task in ("slalom", "ferry", "crane") for budget in (0, 300)),
    *(f"{task}/forecast" for task in ("no-preset", "slalom", "ferry", "crane")),
]


def fit(task, seed):
    if task == "slalom":
        bench = surefoot.record(slalom(), 80, dagger=4, bandwidth=0.02, seed=seed)
        return surefoot.fit(bench, bandwidth=0.02, seed=seed)
    if ENVS[task] == PUSHT:
        data = Path(os.environ["SUREFOOT_TEST_DATA"], "pusht.zarr")
        return surefoot.fit(data, preset="pusht" if task == "pusht" else None, seed=seed)
    return surefoot.fit(tasks.demonstrations(f"{task.title()}-v0", 60, seed), seed=seed)


def forecast(task, seed, folder):
    """Each seed's critic learns from the same 2,000 rollouts of agent 0, and is scored on its test."""
    result(f"{task}/0", 0, folder)
    if not (learning := folder / f"{task}-0-rollouts").exists():
        played = surefoot.rollout(
            folder / f"{task}-0", ENVS[task], 2000, seed=FORECAST_SEED, workers=1
        ).played
        surefoot.write(played, learning)
    score = surefoot.score(surefoot.train(learning, seed=seed).critic, folder / f"{task}-0-tested")
    return {name: getattr(score, name) for name in ("ece", "brier", "prior_brier", "time_brier")}


def measure(row, seed, folder):
    task, budget = row.split("/")
    if budget == "forecast":
        return forecast(task, seed, folder)
    env, fitted, improved = ENVS[task], folder / f"{task}-{seed}", budget != "0"
    if improved:
        result(f"{task}/0", seed, folder)
    started = time.process_time()
    agent = (
        surefoot.improve(fitted, env, int(budget), seed=seed, workers=1).agent
        if improved
        else fit(task, seed)
    )
    minutes = (time.process_time() - started) / 60
    agent.save(f"{fitted}-{budget}" if improved else fitted, overwrite=True)
    played = surefoot.rollout(
        agent, env, EPISODES, seed=TEST_SEED + seed, keep_candidates=False, workers=1
    ).played
    if not improved:
        surefoot.write(played, f"{fitted}-tested", overwrite=True)
    score = float(np.mean([episode.rewards.max() for episode in played]))
    return {"successes": int(played.succeeded.sum()), "score": score, "minutes": minutes}


@cache
def result(row, seed, folder):
    if not (file := folder / f"{row.replace('/', '-')}-{seed}.json").exists():
        file.write_text(json.dumps(measure(row, seed, folder)))
    return json.loads(file.read_text())


def main(folder: Path, row: list[str] = ROWS, seed: list[int] = (0, 1, 2)):
    """The PushT rows read pusht.zarr from the folder that SUREFOOT_TEST_DATA names."""
    folder.mkdir(parents=True, exist_ok=True)
    rates, forecasts = [], []
    for name in row:
        runs = [result(name, each, folder) for each in seed]
        column = {key: np.array([run[key] for run in runs]) for key in runs[0]}
        if name.endswith("forecast"):
            forecasts.append((name, *(", ".join(f"{x:.3f}" for x in values) for values in column.values())))
            continue
        shares, (low, high) = (
            100 * column["successes"] / EPISODES,
            wilson(column["successes"].sum(), EPISODES * len(runs)),
        )
        score = f"{column['score'].mean():.3f}" if ENVS[name.split("/")[0]] == PUSHT else ""
        each, pooled = ", ".join(f"{x:.1f}" for x in shares), f"{100 * low:.1f}–{100 * high:.1f}"
        rates.append(
            (name, mean_and_interval(shares), each, pooled, score, f"{column['minutes'].mean():.1f}")
        )
    print_table("Success", ("Task/budget", "Success %", "By seed", "Pooled", "Score", "Core minutes"), rates)
    print_table(
        "Forecasts", ("Task", "Calibration error", "Brier", "Of a constant", "Of time alone"), forecasts
    )


if __name__ == "__main__":
    typer.run(main)
