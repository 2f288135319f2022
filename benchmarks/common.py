"""What the benchmarks share: the slalom's six plants, and Markdown tables."""

import numpy as np
from scipy import stats

import surefoot

SLALOM = "surefoot/Slalom-v0"
PUSHT = "gym_pusht:gym_pusht/PushT-v0"
PLANTS = [(0, 1), (0.05, 1), (0.08, 1), (0.05, 0.95), (0.05, 0.85), (0, 0.85)]  # gust, gain
HORIZONS = [1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 40]


def slalom(gust=0.05, gain=1, **others):
    return surefoot.Environment(SLALOM, {"gust": gust, "gain": gain, **others})


def print_table(title, headings, rows):
    print(f"\n### {title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def mean_and_interval(values, digits=1):
    """The mean, ± half of its 95 % t interval."""
    half = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1) if len(values) > 1 else np.nan
    return f"{np.mean(values):.{digits}f}" + (f" ± {half:.{digits}f}" if np.isfinite(half) else "")


def rate(tally, digits=1):
    share, low, high = (f"{100 * value:.{digits}f}" for value in (tally.success_rate, *tally.interval))
    return f"{share} ({low}–{high})"
