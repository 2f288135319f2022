"""Commands that show things, and how other commands write their reports."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import surefoot
from surefoot.base.folders import REPORT, is_report
from surefoot.base.progress import announce
from surefoot.cli import options as o
from surefoot.cli.outputs import check_free
from surefoot.cli.shell import Answer, plain

Report = Annotated[Path | None, Option(help="An HTML file to write, with charts.")]
Video = Annotated[Path | None, Option(help="A .gif or .mp4 file to write, of up to four episodes.")]


def show(
    data: o.Data,
    out: Annotated[Path, Option(help="The file to write: .html for a player, or .gif or .mp4.")],
    columns: "surefoot.Columns",
    episode: Annotated[list[str] | None, Option(help="One to show, by name. Repeat.")] = None,
    agent: Annotated[Path | None, Option(help="The agent that played, for its odds on each chunk.")] = None,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Write a player or a video of recorded episodes."""
    kind = "video" if out.suffix.lower() in (".gif", ".mp4") else "report"
    check_free("show", {kind: out, "overwrite": overwrite})
    getattr(surefoot, kind)(
        surefoot.read(data, columns), out, agent=agent, episodes=episode or (), overwrite=overwrite
    )
    return Answer({kind: str(out)}, f"Wrote {out}.")


def lab(port: Annotated[int, Option(help="0 picks a free one.")] = 8050, seed: o.Seed = 0) -> Answer:
    """Serve the interactive slalom to a browser on this machine, until Ctrl-C."""
    with surefoot.lab(port, seed=seed) as running, suppress(KeyboardInterrupt):
        announce(f"The lab is at {running.address} and Ctrl-C stops it.")
        running.wait()
    return Answer({"address": running.address}, "Stopped.")


def reported(answer: Answer, overwrite: bool, **files: Path | None) -> Answer:
    """Write the answer's `report` and `video`, and name them. One that fails does not cost the answer."""
    written: dict[str, Any] = dict.fromkeys(files)
    for kind, file in files.items():
        try:
            written[kind] = file and str(getattr(surefoot, kind)(answer.result, file, overwrite=overwrite))
        except (surefoot.SurefootError, OSError) as error:
            announce(f"The {kind} was not written: {error}")
    named = [f"The {kind} is {file}" for kind, file in written.items() if file]
    failed = any(file and not written[kind] for kind, file in files.items())
    return Answer(plain(answer.result) | written, *answer.shown, *named, failed=failed)


def reported_in(folder: Path, answer: Answer) -> Answer:
    """Bring a folder's own report up to date. Nobody asked for it, so the command succeeds without."""
    answer = reported(answer, is_report(folder / REPORT), report=folder / REPORT)
    return Answer(answer.result, *answer.shown)
