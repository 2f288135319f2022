"""Commands that run a declared experiment, report it, and check recorded episodes."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Argument, Option

import surefoot
from surefoot.base.errors import SurefootError
from surefoot.cli import options as o
from surefoot.cli import pages
from surefoot.cli.shell import Answer
from surefoot.cli.tables import table

if TYPE_CHECKING:
    from surefoot.base.balanced import Estimate
    from surefoot.workflows.experiments.summary import Summary

_MOST_SHOWN = 10  # mismatches


def experiment(
    file: Annotated[Path, Argument(help="A TOML file that declares the arms.")],
    out: o.Out,
    device: o.Device = "auto",
    workers: o.Workers = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Start afresh, instead of resuming.")] = False,
) -> Answer:
    """Run the whole cycle and every declared arm, for a robot's task or for games. Run it again to resume."""
    summary = surefoot.experiment(file, out, device=device, workers=workers, overwrite=overwrite)
    return pages.reported_in(out, Answer(summary, *_report(summary, "all")))


def summarize(
    folder: Annotated[Path, Argument(help="A folder that `experiment` wrote.")],
    baseline: Annotated[
        list[str] | None, Option(metavar="NAME=DATA", help="Other episodes on the same cases. Repeat.")
    ] = None,
    report: Annotated[Path | None, Option(help="The HTML file to write. Default: the folder's own.")] = None,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Compare an experiment's arms: by seed, and for games by game, scenario and map size."""
    baselines = {}
    for pair in baseline or ():
        name, _, data = pair.partition("=")
        if not (name and data) or name in baselines:
            raise SurefootError(f"--baseline takes NAME=DATA, each with a name of its own (got {pair!r}).")
        baselines[name] = data
    summary = surefoot.summarize(folder, baselines)
    answer = Answer(summary, *_report(summary, "all", "game", "scenario", "size"))
    return pages.reported(answer, overwrite, report=report) if report else pages.reported_in(folder, answer)


def replay(
    data: Annotated[Path, Argument(help="Episodes that Surefoot played, or an experiment's folder.")],
    workers: o.Workers = None,
) -> Answer:
    """Re-simulate recorded episodes, and count those that come out otherwise."""
    result = surefoot.replay(data, workers)
    total = f"Replayed {result.episodes} episodes, of {result.frames} steps: {result.mismatches} mismatches."
    return Answer(result, *result.differences[:_MOST_SHOWN], total, failed=bool(result.mismatches))


def _report(summary: "Summary", *groupings: str) -> Iterator[RenderableType]:
    against = f"Against {summary.control}"
    for split, by in dict.fromkeys((row.split, row.by) for row in summary.play if row.by in groupings):
        rows = summary.rows(split, by)
        last = "By seed" if by == "all" else "Against random"
        yield f"Success on {split}, in per cent" + (":" if by == "all" else f", by {by}:")
        yield table(
            ("Cases", "Player", "Success", against, last),
            (
                (
                    f"{row.group}, {row.cases}" if row.name == rows[0].name else "",
                    row.name,
                    _shown(row.success, 100, ".1f"),
                    _shown(row.against_control, 100, "+.1f"),
                    _by_seed(row.against_control) if by == "all" else _shown(row.against_random, 100, "+.1f"),
                )
                for row in rows
            ),
        )
    for split in dict.fromkeys(row.split for row in summary.forecasts):
        yield f"Probabilities on {split}; lower is better:"
        yield table(
            ("Critic", "NLL", "ECE", "Brier", against, "Against constant"),
            (
                (
                    row.name,
                    *(f"{value:.3f}" for value in (row.nll.mean, row.ece, row.brier.mean)),
                    _shown(row.brier_against_control, 1, "+.3f"),
                    _shown(row.brier_against_constant, 1, "+.3f"),
                )
                for row in summary.forecasts
                if row.split == split
            ),
        )
    activities = "training", "targets", "playing"
    yield table(
        ("Step", "Kept update", "Target inferences", *(f"{name.capitalize()}, s" for name in activities)),
        (
            (
                cost.step,
                "" if cost.selected_step is None else cost.selected_step,
                cost.target_inferences,
                *(f"{cost.seconds.get(name, 0):.1f}" for name in activities),
            )
            for cost in summary.costs
        ),
    )
    yield summary.verdict


def _shown(estimate: "Estimate | None", scale: float, style: str) -> str:
    if estimate is None:
        return ""
    mean, *ends = (format(scale * value, style) for value in (estimate.mean, *(estimate.interval or ())))
    return f"{mean} ({' to '.join(ends)})" if ends else mean


def _by_seed(estimate: "Estimate | None") -> str:
    return " ".join(f"{100 * value:+.1f}" for value in estimate.by_seed) if estimate else ""
