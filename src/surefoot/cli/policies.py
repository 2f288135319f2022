"""Commands that make a policy of recordings, and say how long it should commit."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import surefoot
from surefoot.base.folders import kind_of
from surefoot.cli import options as o
from surefoot.cli import pages
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts


def fit(
    data: o.Data,
    out: o.Out,
    columns: "surefoot.Columns",
    keywords: o.Keywords,
    overwrite: o.Overwrite = False,
    *,
    head: Annotated[
        str | None, Option(help="kernel, flow, mlp, or file.py:Class. Default: what suits the data.")
    ] = None,
    preset: o.Preset = None,
    actions: Annotated[Literal["positions", "rates"] | None, Option(help="Default: from the data.")] = None,
    horizon: Annotated[int | None, Option(help="The steps of a chunk to play. Default: as advised.")] = None,
    chunk: Annotated[int | None, Option(help="The steps in a chunk, at least 16.")] = None,
    bandwidth: Annotated[float | None, Option(help="Kernel: its width, in the observation's units.")] = None,
    neighbours: Annotated[int | None, Option(help="Kernel: the most frames that count.")] = None,
    plan: Annotated[
        Literal["mean", "stored", "nearest"] | None,
        Option(help="Kernel: play the route's mean plan, one of its frames', or the nearest frame's."),
    ] = None,
    temperature: Annotated[float | None, Option(help="Below 1 favours the commoner routes.")] = None,
    route_tags: Annotated[bool, Option("--route-tags", help="Kernel: use the episodes' tags.")] = False,
    updates: Annotated[int | None, Option(help="Flow, MLP: how many training steps.")] = None,
    init_checkpoint: Annotated[Path | None, Option(help="An agent whose policy to train on.")] = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
) -> Answer:
    """Fit a policy that proposes chunks of actions."""
    from surefoot.rollouts.inputs import own_cameras

    agent = surefoot.fit(surefoot.read(data, columns, embed=not own_cameras(head)), **keywords)
    agent.save(out, overwrite)
    made = {
        "head": agent.policy.settings.head,
        "horizon": agent.playing.horizon,
        "chunk": agent.policy.length,
        "losses": agent.history.get("losses", {}),
        "actions": "moves" if agent.plays_games else agent.encoder.actions.kind,
        "actions_reason": agent.encoder.actions.reason,
    }
    return Answer(
        made, "Wrote {out}: a {head} head that plays {horizon} of {chunk} steps.".format(out=out, **made)
    )


def advise(
    data: o.Data,
    columns: "surefoot.Columns",
    keywords: o.Keywords,
    rollouts: Annotated[Path | None, Option(help="Episodes on the robot that will play.")] = None,
    report: pages.Report = None,
    overwrite: o.Overwrite = False,
    *,
    agent: Annotated[Path | None, Option(help="The agent to advise. Default: a kernel head.")] = None,
    room: Annotated[float | None, Option(help="How far it may stray, in the observation's units.")] = None,
    latency: Annotated[float, Option(help="The seconds that one inference takes.")] = 0.0,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
) -> Answer:
    """Say how many steps of a chunk to play, and why."""
    unlabelled = columns.model_copy(update={"outcomes": None})  # the side file is about DATA
    recorded = surefoot.read(data, columns)
    played = rollouts and surefoot.read(rollouts, None if kind_of(rollouts) else unlabelled)
    advice = surefoot.advise(recorded, rollouts=played, **keywords)
    places = (f"episode {f.episode}, steps {f.start} to {f.start + f.length - 1}" for f in advice.forks[:5])
    named = {
        "Horizon": f"{advice.horizon} step(s)" + (f", {advice.seconds:.2f} s" if advice.seconds else ""),
        "At least": f"{advice.lower}: {advice.lower_reason}",
        "At most": f"{advice.upper or 'no limit'}: {advice.upper_reason}",
        "Longest forks": "; ".join(places) or "none found",
        "Executor": f"{advice.executor}: {advice.executor_reason}",
        "LeRobot": f"n_action_steps={advice.horizon}",
    }
    return pages.reported(Answer(advice, facts(named), *advice.notes), overwrite, report=report)
