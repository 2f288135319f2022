"""Commands that play an agent and measure it."""

from pathlib import Path
from typing import Annotated

from typer import Option

import surefoot
from surefoot.base.errors import SurefootError
from surefoot.base.folders import check_output
from surefoot.cli import games, pages
from surefoot.cli import options as o
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts, rate, table


def rollout(
    agent: o.Agent,
    environment: "surefoot.Environment | None",
    cases: o.Cases = None,
    episodes: Annotated[int | None, Option(help="How many episodes. Default: 100.")] = None,
    horizon: o.Horizon = None,
    executor: o.Executor = None,
    spread: o.Spread = None,
    delay: o.Delay = None,
    background: o.Background = None,
    out: Annotated[Path | None, Option(help="A folder to keep the episodes in.")] = None,
    video: pages.Video = None,
    report: Annotated[Path | None, Option(help="An HTML file to write, with a player.")] = None,
    split: o.Splits = None,
    controller: o.Controller = None,
    epsilon: o.Epsilon = None,
    env_batch: o.EnvBatch = None,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
    workers: o.Workers = None,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Play an agent, and give its success rate with a 95 % interval."""
    if out:
        check_output(out, overwrite)
    pages.check(overwrite, report, video)
    if cases:
        o.refuse(
            "does not go with --cases", env=environment, episodes=episodes, horizon=horizon, executor=executor
        )
        o.refuse("does not go with --cases", spread=spread, delay=delay, background=background)
        played = surefoot.play_cases(
            agent,
            cases,
            splits=o.words(split),
            controller=controller,
            epsilon=epsilon,
            env_batch=env_batch,
            seed=seed,
            device=device,
            workers=workers,
        )
        return pages.reported(games.played(played, out, overwrite), overwrite, report=report, video=video)
    o.refuse("needs --cases", split=split, controller=controller, epsilon=epsilon, env_batch=env_batch)
    result = surefoot.rollout(
        agent,
        o.required(environment),
        100 if episodes is None else episodes,
        horizon=horizon,
        executor=executor,
        spread=spread,
        delay=delay,
        background=background,
        keep_candidates=out is not None,
        seed=seed,
        device=device,
        workers=workers,
    )
    if out:
        surefoot.write(result.played, out, overwrite)
    named = {
        "Played": f"{result.episodes} episodes, {result.executor} at a horizon of {result.horizon}",
        "Success": rate(result.success_rate, result.interval),
        "Aborted": f"{result.aborted}, which are left out of the rate" if result.aborted else None,
        "Faults": result.fault_note(),
        "Repeats": result.repeats_note(),
        "Score": f"{result.score:.3f}",
        "Wrote": out,
    }
    return pages.reported(Answer(result, facts(named)), overwrite, report=report, video=video)


def sweep(
    agent: o.Agent,
    environment: "surefoot.Environment | None",
    episodes: Annotated[int, Option(help="How many episodes for each setting.")] = 100,
    horizon: Annotated[list[str] | None, Option(help="Horizons, such as 1,8,12.")] = None,
    executor: Annotated[list[str] | None, Option(help="Executors, such as commit,track.")] = None,
    spread: o.Spread = None,
    delay: o.Delay = None,
    background: o.Background = None,
    report: pages.Report = None,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
    workers: o.Workers = None,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Compare horizons and executors on paired seeds."""
    pages.check(overwrite, report)
    if bad := [word for word in o.words(horizon) if not word.isdecimal()]:
        raise SurefootError(f"--horizon takes whole numbers, such as 1,8,12 (got {bad[0]!r}).")
    result = surefoot.sweep(
        agent,
        o.required(environment),
        episodes,
        [int(word) for word in o.words(horizon)],
        o.words(executor),
        spread=spread,
        delay=delay,
        background=background,
        seed=seed,
        device=device,
        workers=workers,
    )
    rows = (
        (
            row.executor,
            row.horizon,
            rate(row.success_rate, row.interval),
            "best" if row is result.best else rate(row.difference, row.difference_interval, sign="+"),
        )
        for row in result.rows
    )
    compared = table(("Executor", "Horizon", "Success", "Against the best"), rows)
    return pages.reported(Answer(result, compared, *result.notes()), overwrite, report=report)
