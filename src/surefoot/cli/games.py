"""Commands that only games have, and how their results are shown."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.table import Table
from typer import Option

import surefoot
from surefoot.base.folders import check_output
from surefoot.cli import options as o
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts, rate, table

if TYPE_CHECKING:
    from surefoot.workflows.games.playing import Played


def cases(
    out: Annotated[Path, Option(help="The JSON Lines file to write.")],
    scale: Annotated[int | None, Option(help="So many times the standard 228 cases.")] = None,
    test_scale: Annotated[int | None, Option(help="Another scale for the test split.")] = None,
    task: Annotated[list[str] | None, Option(help="Only these games. Repeat.")] = None,
    env: Annotated[str | None, Option(help="A game of your own, as module:Id.")] = None,
    env_arg: o.EnvArgs = None,
    count: Annotated[int | None, Option(help="How many cases of that game. Default: 200.")] = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Make a cohort of game cases, with no layout in two splits."""
    made = surefoot.cases(
        scale=scale,
        test_scale=test_scale,
        tasks=o.words(task) or None,
        env=env,
        arguments=o.arguments(env_arg),
        count=count,
        seed=seed,
    )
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
    check_output(out, overwrite)
    made = surefoot.questions(data, retain=retain, states=states)
    made.save(out, overwrite)
    counts = made.counts()
    return Answer(counts, _question_counts(counts), f"Wrote {out}.")


def train(
    data: "surefoot.Episodes | surefoot.QuestionSet",
    flags: dict[str, Any],
    out: Path | None,
    device: str,
    overwrite: bool,
) -> Answer:
    """The games' side of `train`. With no `out`, it only validates."""
    if out is None:
        counts = surefoot.validate_questions(data, **flags)
        return Answer(counts, _question_counts(counts), f"Fit to train on, at the stage {counts['stage']}.")
    run = surefoot.train_game_model(data, device=device, **flags)
    run.model.save(out, overwrite)
    named = {
        "Trained": f"the {run.backbone} backbone, at the stage {run.stage}, in {run.seconds:.0f} s",
        "Development loss": ", ".join(f"{loss:.3f} at {step}" for step, loss in run.development_nll.items())
        or None,
        "Target network": f"{run.target_refreshes} copies, {run.target_inferences} inferences"
        if run.target_refreshes
        else None,
    }
    return Answer(run, facts(named), f"Wrote {out}, as of step {run.selected_step} of {run.steps}.")


def _question_counts(counts: dict[str, Any]) -> Table:
    rows = ((split, own["outcome"], own["policy"]) for split, own in counts["splits"].items())
    return table(("Split", "Outcome questions", "Policy questions"), rows)


def played(result: "Played", out: Path | None, overwrite: bool) -> Answer:
    """Keep the episodes, and show the success in each split."""
    if out:
        surefoot.write(result.played, out, overwrite)
    rows = (
        (
            own.split,
            own.episodes,
            rate(own.success_rate, own.interval) if own.interval else f"{100 * own.success_rate:.1f} %",
            ", ".join(f"{task} {100 * share:.0f} %" for task, share in own.by_task.items()),
        )
        for own in result.splits
    )
    total = f"Won {result.successes} of {result.episodes} cases." + (f" Wrote {out}." if out else "")
    return Answer(
        result,
        table(("Split", "Cases", "Success, games weighing equally", "By game"), rows),
        total,
        *filter(None, [result.fault_note()]),
    )
