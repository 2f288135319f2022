"""Commands that take in code made elsewhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import surefoot
from surefoot.cli import options as o
from surefoot.cli.shell import Answer


def wrap(
    source: Annotated[
        str, Argument(help="file.py:function, module:function, a LeRobot checkpoint, or ws://…")
    ],
    out: o.Out,
    columns: "surefoot.Columns",
    task: Annotated[str | None, Option(help="The instruction that the policy is given.")] = None,
    key: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=SOURCE", help="A key that a server wants, and its source in the observation. Repeat."
        ),
    ] = None,
    data: Annotated[Path | None, Option(help="Its demonstrations, which show what its actions mean.")] = None,
    preset: o.Preset = None,
    horizon: Annotated[
        int | None, Option(help="The steps of a chunk to play. Default: its own, or 8.")
    ] = None,
    device: o.Device = "cpu",
    overwrite: o.Overwrite = False,
) -> Answer:
    """Make an agent of your own policy, and leave its weights alone."""
    shown = data and surefoot.read(data, columns)
    agent = surefoot.wrap(
        source, task=task, keys=o.sources(key), data=shown, preset=preset, horizon=horizon, device=device
    )
    agent.save(out, overwrite)
    horizon = agent.playing.horizon
    return Answer({"horizon": horizon}, f"Wrote {out}, which plays up to {horizon} steps of each chunk.")


def trust(
    name: Annotated[str, Argument(help="An environment's module, or a wrapped policy's source.")],
) -> Answer:
    """Let episodes, cases and agents that name this code run it on this machine."""
    surefoot.trust(name)
    return Answer({"trusted": name}, f"Stored files may now run {name}.")
