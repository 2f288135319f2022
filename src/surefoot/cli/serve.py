"""The command that serves an agent."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

import surefoot
from surefoot.base.progress import announce
from surefoot.cli import options as o
from surefoot.cli.shell import Answer


def serve(
    agent: o.Agent,
    keywords: o.Keywords,
    rename: Annotated[
        list[str] | None,
        Option(metavar="KEY=SOURCE", help="A key that the agent wants, and its source in a request. Repeat."),
    ] = None,
    *,
    port: Annotated[int, Option(help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    key_file: Annotated[
        Path | None, Option(help="Holds the key that clients must send. Default: SUREFOOT_API_KEY.")
    ] = None,
    every_step: Annotated[
        bool, Option("--every-step", help="Reply with one row, and so see every observation.")
    ] = False,
    horizon: o.Horizon = None,
    executor: o.Executor = None,
    spread: o.Spread = None,
    deadline: o.Deadline = None,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
) -> Answer:
    """Serve an agent over openpi's websocket protocol, until Ctrl-C."""
    server = surefoot.serve(agent, rename=o.sources(rename), **keywords)
    with server, suppress(KeyboardInterrupt):
        rows = server.metadata["action_horizon"]
        announce(f"Serving on {server.address} with an action horizon of {rows}. Ctrl-C stops it.")
        server.wait()
    result = {"address": server.address, "requests": server.requests}
    return Answer(result, f"Stopped. Requests answered: {server.requests}.")
