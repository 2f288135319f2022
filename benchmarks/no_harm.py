"""Whether `improve` ever hands back a worse agent, from few episodes, for good agents and poor ones.

An agent that changed plays 1,000 fresh episodes beside the given one. One that did not change loses nothing.
Results are kept in FOLDER, so a second run prints the table, or adds the runs that it lacks.
"""

import json
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import tasks
import typer
from common import print_table, slalom

import surefoot

EPISODES, TEST_SEED = 1000, 9000
SOURCES = ["budget 12", "budget 24", "budget 40", "budget 60", "budget 100", "log 30", "log 45", "log 60"]
TASKS = {
    "slalom": slalom(gust=0.1),
    "ferry": surefoot.Environment("tasks:Ferry-v0"),
    "crane": surefoot.Environment("tasks:Crane-v0"),
}


@cache
def given(task, kind, folder):
    """The good agent is fitted and improved. The poor one has half the demonstrations, and no critic."""
    if not (path := folder / f"{task}-{kind}").exists():
        count = 60 if kind == "good" else 30
        if task == "slalom":
            agent = surefoot.fit(surefoot.record(slalom(), count), horizon=None if kind == "good" else 16)
        else:
            shown = tasks.demonstrations(f"{task.title()}-v0", count, 0)
            agent = surefoot.fit(shown, head="flow")
        if kind == "good":
            agent = surefoot.improve(agent, TASKS[task], 1000, seed=99, workers=1).agent
        agent.save(path)
    agent = surefoot.load(path)
    return agent, rate(agent, task)


def rate(agent, task):
    played = surefoot.rollout(agent, TASKS[task], EPISODES, seed=TEST_SEED, keep_candidates=False, workers=1)
    return played.success_rate


def measure(task, kind, source, seed, folder):
    (agent, before), (how, count) = given(task, kind, folder), source.split()
    if how == "budget":
        result = surefoot.improve(agent, TASKS[task], int(count), seed=seed, workers=1).agent
    else:
        log = surefoot.rollout(agent, TASKS[task], int(count), seed=seed, workers=1).played
        if len(set(log.succeeded)) == 1:  # which `improve` refuses
            return None
        result = surefoot.improve(agent, rollouts=log, seed=seed).agent
    changed = result.identity != agent.identity
    return {"before": before, "after": rate(result, task) if changed else before, "changed": changed}


def result(task, kind, source, seed, folder):
    if not (file := folder / f"{task}-{kind}-{source.replace(' ', '-')}-{seed}.json").exists():
        file.write_text(json.dumps(measure(task, kind, source, seed, folder)))
    return json.loads(file.read_text())


def main(folder: Path, seed: list[int] = (1, 2, 3), task: list[str] = tuple(TASKS)):
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, kind in product(task, ("good", "poor")):
        runs = [result(name, kind, source, each, folder) for each, source in product(seed, SOURCES)]
        runs = [run for run in runs if run]
        gains = 100 * np.array([run["after"] - run["before"] for run in runs])
        changed = sum(run["changed"] for run in runs)
        spread = (f"{value:+.1f}" for value in (gains.min(), gains.mean(), gains.max()))
        rows.append(
            (name, kind, f"{100 * runs[0]['before']:.1f}", len(runs), changed, sum(gains < -5), *spread)
        )
    headings = "Task", "Agent", "Success %", "Runs", "Changed", "Over 5 points worse", "Worst", "Mean", "Best"
    print_table("The change in success, in points", headings, rows)


if __name__ == "__main__":
    typer.run(main)
