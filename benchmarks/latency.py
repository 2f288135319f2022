"""What an inference delay costs on PushT, and how early the alarm warns."""

from dataclasses import replace
from pathlib import Path

import typer
from common import PUSHT, print_table, rate

import surefoot
from surefoot.agents.delay import LatePlayer
from surefoot.base.statistics import wilson

app = typer.Typer()


class Stale(LatePlayer):
    """The baseline: a chunk arrives as late, takes no account of the last, and plays from its start."""

    def choose(self, rows, at, request, step, mismatch=None):
        return super().choose(rows, at, replace(request, opening=None), step)

    def _receive(self, live):
        if decided := super()._receive(live):
            playing = self.agent.playing
            self.executor.ages[decided.rows] = 0
            self.executor.terms[decided.rows] = playing.horizon - playing.delay
        return decided


class StaleAgent(surefoot.Agent):
    def player(self, seeds, deadline, limits):
        return Stale(self, seeds, deadline, limits)


@app.command()
def delay(agent: Path, steps: int = 3, episodes: int = 400, seed: int = 0):
    own = surefoot.load(agent)
    stale = StaleAgent(own.encoder, own.policy, own.playing, own.fitted_horizon, own.chooser)
    ways = {
        "No delay": (own, 0),
        "Stale chunks, from their start": (stale, steps),
        f"--delay {steps}": (own, steps),
    }
    results = {
        name: surefoot.rollout(player, PUSHT, episodes, delay=late, keep_candidates=False, seed=seed)
        for name, (player, late) in ways.items()
    }
    best = results["No delay"].success_rate
    rows = [
        (name, rate(r), f"{100 * (best - r.success_rate):.1f}", f"{r.score:.3f}")
        for name, r in results.items()
    ]
    print_table(
        f"A delay of {steps} steps, {episodes} episodes",
        ("Played", "Success %", "Points lost", "Score"),
        rows,
    )


@app.command()
def alarm(agent: Path, rollouts: int = 1000, episodes: int = 500, seed: int = 0):
    critic = surefoot.train(
        surefoot.rollout(agent, PUSHT, rollouts, seed=seed + 1).played, preset="pusht"
    ).critic
    fresh = surefoot.rollout(agent, PUSHT, episodes, seed=seed)
    score, rows = surefoot.score(critic, fresh.played), []
    for name, warned in {"The critic": score.alarm, "Time alone": score.time_alarm}.items():
        low, high = wilson(round(warned.false_alarms * fresh.successes), fresh.successes)
        false = f"{100 * warned.false_alarms:.1f} ({100 * low:.1f}–{100 * high:.1f})"
        rows.append((name, false, f"{100 * warned.recall:.1f}", f"{warned.lead_steps:.1f}"))
    title = f"Alarms set to 5 %, on {fresh.successes} successes and {episodes - fresh.successes} failures"
    print_table(title, ("Alarm", "False alarms %", "Recall %", "Lead, in steps"), rows)


if __name__ == "__main__":
    app()
