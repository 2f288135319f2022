"""Commands that only games have, and how their results are shown."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from rich.table import Table
from typer import Option

import surefoot
from surefoot.cli import options as o
from surefoot.cli.shell import Answer
from surefoot.cli.tables import table


def cases(
    out: Annotated[Path, Option(help="The JSON Lines file to write.")],
    keywords: o.Keywords,
    task: Annotated[list[str] | None, Option(help="Only these games. Repeat.")] = None,
    env_arg: o.EnvArgs = None,
    overwrite: o.Overwrite = False,
    *,
    env: Annotated[str | None, Option(help="A game of your own, as module:Id.")] = None,
    count: Annotated[int | None, Option(help="How many cases of that game. Default: 200.")] = None,
    scale: Annotated[int | None, Option(help="So many times the standard 228 cases.")] = None,
    test_scale: Annotated[int | None, Option(help="Another scale for the test split.")] = None,
    seed: o.Seed = 0,
) -> Answer:
    """Make a cohort of game cases, with no layout in two splits."""
    made = surefoot.cases(tasks=o.words(task) or None, arguments=o.arguments(env_arg), **keywords)
    surefoot.write_cases(made, out, overwrite)
    splits = Counter(case.split for case in made)
    shares = ", ".join(f"{number} {split}" for split, number in splits.items())
    return Answer({"cases": len(made), "splits": splits}, f"Wrote {len(made)} cases to {out}: {shares}.")


def questions(
    data: o.Data,
    out: o.Out,
    retain: Annotated[
        Path | None, Option(help="A teacher's episodes, or earlier questions, for the policy questions.")
    ] = None,
    states: Annotated[int | None, Option(help="Policy questions an episode, at most. Default: 24.")] = None,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Turn games' episodes into a question dataset in five splits."""
    made = surefoot.questions(data, retain=retain, states=states)
    made.save(out, overwrite)
    counts = made.counts()
    return Answer(counts, question_counts(counts), f"Wrote {out}.")


def question_counts(counts: dict[str, Any]) -> Table:
    rows = ((split, own["outcome"], own["policy"]) for split, own in counts["splits"].items())
    return table(("Split", "Outcome questions", "Policy questions"), rows)
