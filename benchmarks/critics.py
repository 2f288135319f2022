"""Monte Carlo, mixed and pure TD critics, trained on the same PushT rollouts and judged on the same seeds."""

from pathlib import Path

import typer
from common import PUSHT, print_table, rate

import surefoot
from surefoot.base.statistics import difference

ARMS = {"Monte Carlo": 0.0, "Half TD, n = 3": 0.5, "Pure TD, n = 3": 1.0}


def main(agent: Path, rollouts: int = 2000, episodes: int = 500, seed: int = 0):
    """AGENT is the folder that `surefoot fit pusht.zarr --preset pusht` wrote."""
    learning = surefoot.rollout(agent, PUSHT, rollouts, seed=seed + 1).played
    alone = surefoot.rollout(agent, PUSHT, episodes, seed=seed)
    rows, played = [], {}
    for name, weight in ARMS.items():
        run = surefoot.train(learning, preset="pusht", td_n_step=3, td_weight=weight, seed=seed)
        score, chooser = (
            surefoot.score(run.critic, alone.played),
            surefoot.attach(agent, run.critic, choose=True),
        )
        played[name] = result = surefoot.rollout(chooser, PUSHT, episodes, keep_candidates=False, seed=seed)
        low, high = difference(result.succeeded, played["Monte Carlo"].succeeded, paired=True)
        brier = "{:.3f} ({:.3f}–{:.3f})".format(score.brier, *score.brier_interval)
        lead = f"{100 * low:+.1f} to {100 * high:+.1f}" if weight else ""
        rows.append(
            (name, f"{run.selected_step} of {run.steps}", brier, f"{score.ece:.3f}", rate(result), lead)
        )
    baselines = [
        ("A constant; no chooser", "", f"{score.prior_brier:.3f}", "", rate(alone), ""),
        ("Time alone", "", f"{score.time_brier:.3f}", "", "", ""),
    ]
    headings = "Critic", "Step kept", "Brier", "Calibration error", "Success %", "Points over Monte Carlo"
    print_table(f"{rollouts} rollouts to learn from, {episodes} to judge", headings, baselines + rows)


if __name__ == "__main__":
    typer.run(main)
