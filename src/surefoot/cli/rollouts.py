"""Commands that play an agent and measure it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Option

import surefoot
from surefoot.base.errors import SurefootError
from surefoot.cli import options as o
from surefoot.cli import pages
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts, rate, table

if TYPE_CHECKING:
    from surefoot.evaluation.rollout import Tally


def rollout(
    agent: o.Agent,
    environment: "surefoot.Environment | None",
    keywords: o.Keywords,
    out: Annotated[Path | None, Option(help="A folder to keep the episodes in.")] = None,
    video: pages.Video = None,
    report: Annotated[Path | None, Option(help="An HTML file to write, with a player.")] = None,
    split: o.Splits = None,
    overwrite: o.Overwrite = False,
    *,
    cases: o.Cases = None,
    episodes: Annotated[int | None, Option(help="How many episodes. Default: 100.")] = None,
    horizon: o.Horizon = None,
    executor: o.Executor = None,
    spread: o.Spread = None,
    delay: o.Delay = None,
    background: o.Background = None,
    controller: o.Controller = None,
    epsilon: o.Epsilon = None,
    env_batch: o.EnvBatch = None,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
    workers: o.Workers = None,
) -> Answer:
    """Play an agent, and give its success rate with a 95 % interval."""
    result = surefoot.rollout(
        agent, environment, splits=o.words(split), keep_candidates=bool(out), **keywords
    )
    if out:
        surefoot.write(result.played, out, overwrite)
    return pages.reported(Answer(result, *tallied(result, out)), overwrite, report=report, video=video)


def tallied(tally: "Tally", out: Path | None) -> Iterator[Table]:
    how = tally.controller or f"{tally.executor} at a horizon of {tally.horizon}"
    yield facts(
        {
            "Played": f"{tally.episodes} episodes" + f", {how}" * bool(tally.draws),
            "Success": rate(tally.success_rate, tally.interval),
            "Aborted": f"{tally.aborted}, which are left out of the rate" if tally.aborted else None,
            "Faults": tally.fault_note(),
            "Repeats": tally.repeats_note(),
            "Score": f"{tally.score:.3f}",
            "Wrote": out,
        }
    )
    rows = [
        (
            own.split,
            own.episodes,
            rate(own.success_rate, own.interval) if own.interval else f"{100 * own.success_rate:.1f} %",
            ", ".join(f"{task} {100 * share:.0f} %" for task, share in own.by_task.items()),
        )
        for own in tally.splits
    ]
    if rows:
        yield table(("Split", "Cases", "Success, games weighing equally", "By game"), rows)


def sweep(
    agent: o.Agent,
    environment: "surefoot.Environment | None",
    keywords: o.Keywords,
    horizon: Annotated[list[str] | None, Option(help="Horizons, such as 1,8,12.")] = None,
    executor: Annotated[list[str] | None, Option(help="Executors, such as commit,track.")] = None,
    controller: Annotated[list[str] | None, Option(help="Controllers, such as sample,q_greedy.")] = None,
    split: o.Splits = None,
    report: pages.Report = None,
    overwrite: o.Overwrite = False,
    *,
    cases: o.Cases = None,
    episodes: Annotated[int | None, Option(help="How many episodes for each setting. Default: 100.")] = None,
    epsilon: o.Epsilon = None,
    spread: o.Spread = None,
    delay: o.Delay = None,
    background: o.Background = None,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
    workers: o.Workers = None,
) -> Answer:
    """Compare horizons, executors and controllers on paired seeds."""
    if bad := [word for word in o.words(horizon) if not word.isdecimal()]:
        raise SurefootError(f"--horizon takes whole numbers, such as 1,8,12 (got {bad[0]!r}).")
    result = surefoot.sweep(
        agent,
        environment,
        horizons=[int(word) for word in o.words(horizon)],
        executors=o.words(executor),
        controllers=o.words(controller),
        splits=o.words(split),
        **keywords,
    )
    rows = (
        (
            row.way,
            row.horizon,
            rate(row.success_rate, row.interval),
            "best" if row is result.best else rate(row.difference, row.difference_interval, sign="+"),
        )
        for row in result.rows
    )
    compared = table(("Plays", "Horizon", "Success", "Against the best"), rows)
    return pages.reported(Answer(result, compared, *result.notes()), overwrite, report=report)
