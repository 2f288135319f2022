"""Commands that run the whole loop."""

from pathlib import Path
from typing import Annotated

from typer import Option

import surefoot
from surefoot.cli import options as o
from surefoot.cli import pages
from surefoot.cli.critics import scores
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts, rate, table


def demo(
    out: o.Out = Path("runs/demo"),
    seed: o.Seed = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> Answer:
    """Record, fit, sweep and improve on the built-in slalom, and write a report."""
    result = surefoot.demo(out, seed=seed, device=device, overwrite=overwrite)
    named = {
        "Best horizon, no critic": rate(result.success_before, result.interval_before),
        "With a critic": rate(result.success_after, result.interval_after),
        "Report": result.report,
    }
    return Answer(result, facts(named))


def improve(
    agent: o.Agent,
    out: o.Out,
    environment: "surefoot.Environment | None",
    columns: "surefoot.Columns",
    keywords: o.Keywords,
    split: o.Splits = None,
    rollouts: Annotated[Path | None, Option(help="Learn from these episodes, and play none.")] = None,
    overwrite: o.Overwrite = False,
    *,
    budget: Annotated[int | None, Option(help="The most episodes to play.")] = None,
    cases: o.Cases = None,
    config: Annotated[Path | None, Option(help="A TOML file of the constants of learning.")] = None,
    rounds: Annotated[int | None, Option(help="Default: 3 to 7, to suit the budget.")] = None,
    horizon: o.Horizon = None,
    candidates: o.Candidates = None,
    spread: o.Spread = None,
    delay: o.Delay = None,
    background: o.Background = None,
    discount: o.Discount = None,
    critic: o.OwnCritic = None,
    td_n_step: o.TdSteps = None,
    td_weight: o.TdWeight = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: o.Workers = None,
) -> Answer:
    """Learn from rollouts, in rounds, to pick the best chunk and to state the odds."""
    played = rollouts and surefoot.read(rollouts, columns)
    result = surefoot.improve(agent, environment, splits=o.words(split), rollouts=played, **keywords)
    result.agent.save(out, overwrite)
    rows = ((i, r.plays, r.episodes, rate(r.success_rate, r.interval)) for i, r in enumerate(result.rounds))
    forecast = ("Its forecaster:", scores(result.forecast)) if result.forecast else ()
    rounds_played = table(("Round", "Plays", "Episodes", "Success"), rows)
    answer = Answer(result, rounds_played, result.verdict, *forecast, f"Wrote {out}.")
    return pages.reported_in(out, answer)
