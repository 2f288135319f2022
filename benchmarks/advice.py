"""What the advised horizon, and four rules of thumb, lose to the best horizon of a sweep.

The best is the highest rate measured, so chance inflates every loss a little.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import typer
from common import HORIZONS, PLANTS, PUSHT, mean_and_interval, print_table, slalom

import surefoot

KERNELS = {"narrow": 0.005, "wide": 0.02}
PUSHT_HORIZONS = [1, 2, 4, 8, 12, 16]


def random_plants(count, seed):
    rng = np.random.default_rng([seed, count])
    for _ in range(count):
        gust, gain = rng.uniform((0, 0.8), (0.1, 1.2)).round(3).tolist()
        yield {
            "gust": gust,
            "gain": gain,
            "lag": float(rng.choice([0, 0, 0.05, 0.1])),
            "delay": int(rng.random() < 1 / 3),
        }


def decorrelation_lag(data):
    """The first lag at which the autocorrelation of the actions falls below a half."""
    actions = (data.actions - data.actions.mean(axis=0)) / data.actions.std(axis=0)
    for lag in range(1, data.lengths.max()):
        frames = np.flatnonzero(data.remaining > lag)
        if (actions[frames] * actions[frames + lag]).mean() < 0.5:
            break
    return lag


def losses(name, data, agent, env, swept, episodes, seed, rollouts=None):
    rules = {
        "advise": surefoot.advise(data, agent=agent, rollouts=rollouts).horizon,
        "One step": 1,
        "One second": round(agent.layout.fps),
        "Half the chunk": agent.policy.length // 2,
        "Autocorrelation below 0.5": min(decorrelation_lag(data), agent.policy.length),
    }
    sweep = surefoot.sweep(agent, env, episodes, sorted({*swept, *rules.values()}), seed=seed)
    rates = {row.horizon: round(100 * row.success_rate, 1) for row in sweep.rows}
    typer.echo(f"{name}: advised {rules['advise']}; success % by horizon {rates}", err=True)
    return {rule: max(rates.values()) - rates[horizon] for rule, horizon in rules.items()}


def main(
    pusht: Path | None = None,
    flow_agent: Path | None = None,
    courses: int = 500,
    pushes: int = 200,
    seed: int = 0,
):
    """`pusht` is the demonstrations' zarr. `flow_agent` is one fitted to it, to save fitting another."""
    groups, data = defaultdict(list), surefoot.record(slalom(), 80, seed=seed)
    for kernel, bandwidth in KERNELS.items():
        agent = surefoot.fit(data, bandwidth=bandwidth)
        for plant in [*({"gust": gust, "gain": gain} for gust, gain in PLANTS), *random_plants(20, seed)]:
            env = slalom(**plant)
            shown = surefoot.rollout(agent, env, 20, horizon=8, seed=seed + 1).played
            groups[f"Slalom, {kernel}"].append(
                losses(f"{kernel} {plant}", data, agent, env, HORIZONS, courses, seed, shown)
            )
    if pusht:
        data = surefoot.read(pusht)
        flow = surefoot.load(flow_agent) if flow_agent else surefoot.fit(data, preset="pusht")
        for head, agent in {
            "flow": flow,
            "kernel": surefoot.fit(data, preset="pusht", head="kernel"),
        }.items():
            groups[f"PushT, {head}"].append(losses(head, data, agent, PUSHT, PUSHT_HORIZONS, pushes, seed))
    every = [case for cases in groups.values() for case in cases]
    groups[f"All {len(every)}"] = every
    rows = [
        (
            rule,
            *(mean_and_interval([case[rule] for case in cases]) for cases in groups.values()),
            f"{max(case[rule] for case in every):.1f}",
        )
        for rule in every[0]
    ]
    print_table("Points lost to the best horizon", ("Rule", *groups, "Worst"), rows)


if __name__ == "__main__":
    typer.run(main)
