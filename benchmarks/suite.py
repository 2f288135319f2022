"""The manipulation suite, with default settings: `fit`, and `improve` at each budget, on fresh episodes.

Results are kept in FOLDER, so a second run prints the table, or adds what it lacks.
"""

import json
import time
from pathlib import Path

import numpy as np
import suite_tasks
import typer
import unseen
from common import mean_and_interval, print_table

import surefoot
from surefoot.base.statistics import wilson
from surefoot.rollouts.workers import one_thread

TEST_SEED = 9100


def task_of(name, demonstrations):
    if name in unseen.TASKS:
        return surefoot.Environment(unseen.TASKS[name][0]), lambda: unseen.demonstrations(
            name, demonstrations or 50
        )
    shown = suite_tasks.demonstrations(name)
    return suite_tasks.TASKS[name](), lambda: shown.holding(shown.items[:demonstrations])


def measure(env, shown, budget, seed, episodes, config, fitted):
    if not fitted.exists():
        recordings, started = shown(), time.process_time()
        surefoot.fit(recordings, seed=seed).save(fitted)
        Path(f"{fitted}.seconds").write_text(str(time.process_time() - started))
    agent, seconds, learning = surefoot.load(fitted), float(Path(f"{fitted}.seconds").read_text()), None
    if budget:
        started = time.process_time()
        result = surefoot.improve(agent, env, budget, config=config, seed=seed, workers=1)
        agent, seconds = result.agent, time.process_time() - started
        learning = sum(r.success_rate * r.episodes for r in result.rounds) / budget
    tested = surefoot.rollout(agent, env, episodes, seed=TEST_SEED + seed, workers=1)
    return {"rate": float(tested.played.succeeded.mean()), "learning": learning, "seconds": seconds}


def main(
    folder: Path,
    task: list[str] = tuple(suite_tasks.TASKS),
    budget: list[int] = (0, 100),
    seed: list[int] = (0, 1, 2),
    episodes: int = 200,
    demonstrations: int | None = None,
    config: Path | None = None,
):
    """`--demonstrations` keeps only the first so many. `--config` is `improve`'s, for taking a part out."""
    folder.mkdir(parents=True, exist_ok=True)
    runs = {}
    for name in task:
        env, shown = task_of(name, demonstrations)
        for spent, each in ((b, s) for b in budget for s in seed):
            file = folder / f"{name}-{each}-{spent}{f'-{config.stem}' if config and spent else ''}.json"
            if not file.exists():
                with one_thread():
                    run = measure(env, shown, spent, each, episodes, config, folder / f"{name}-{each}")
                file.write_text(json.dumps(run))
            runs.setdefault(spent, {}).setdefault(name, []).append(json.loads(file.read_text()))
    rows = []
    for spent, by_task in runs.items():
        rates, learning, seconds = (
            np.array([[run[key] or 0 for run in own] for own in by_task.values()])
            for key in ("rate", "learning", "seconds")
        )
        low, high = wilson(rates.sum() * episodes, rates.size * episodes)
        rows.append(
            (
                spent,
                *(f"{100 * own.mean():.1f}" for own in rates),
                mean_and_interval(100 * rates.mean(axis=0)),
                f"{100 * low:.1f}–{100 * high:.1f}",
                f"{100 * learning.mean():.1f}" if spent else "",
                f"{seconds.max():.0f}",
            )
        )
    print_table(
        "Success %", ("Rollouts", *task, "Mean", "Pooled", "While learning", "Most core seconds"), rows
    )


if __name__ == "__main__":
    typer.run(main)
