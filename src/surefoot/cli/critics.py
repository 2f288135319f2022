"""Commands that train a critic, judge it, and give it to an agent."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from rich.table import Table
from typer import Option

import surefoot
from surefoot.base.errors import SurefootError
from surefoot.base.folders import check_output
from surefoot.cli import options as o
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts

if TYPE_CHECKING:
    from surefoot.workflows.critics import Score


def train(
    input: Annotated[Path, Option(help="Episodes with outcomes.")],
    columns: "surefoot.Columns",
    output_dir: Annotated[Path | None, Option(help="The folder to write.")] = None,
    preset: o.Preset = None,
    horizon: Annotated[int | None, Option(help="The steps of a chunk to read. Default: as played.")] = None,
    deadline: o.Deadline = None,
    td_n_step: o.TdSteps = None,
    td_weight: o.TdWeight = None,
    target_update_every: Annotated[int | None, Option(help="Updates between target copies.")] = None,
    loss: Annotated[Literal["brier", "ce"] | None, Option(help="The loss on outcomes.")] = None,
    steps: Annotated[int | None, Option(help="How many updates. Default: to suit the data.")] = None,
    eval_every: Annotated[int | None, Option(help="Updates between checks on held-out episodes.")] = None,
    batch_questions: Annotated[int | None, Option(help="Decisions in an update.")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's peak rate.")] = None,
    weight_decay: Annotated[float | None, Option(help="AdamW's decay.")] = None,
    validate_only: Annotated[bool, Option("--validate-only", help="Check the episodes, and stop.")] = False,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> Answer:
    """Train a critic: the probability of success, for each candidate chunk."""
    if validate_only:
        counts = surefoot.validate(
            surefoot.read(input, columns), preset=preset, horizon=horizon, deadline=deadline
        )
        return Answer(counts, "Fit to train on: {episodes} episodes, {decisions} decisions.".format(**counts))
    if output_dir is None:
        raise SurefootError("Give --output-dir, or --validate-only to check the episodes alone.")
    check_output(output_dir, overwrite)
    run = surefoot.train(
        surefoot.read(input, columns),
        preset=preset,
        horizon=horizon,
        deadline=deadline,
        device=device,
        td_n_step=td_n_step,
        td_weight=td_weight,
        target_update_every=target_update_every,
        loss=loss,
        steps=steps,
        eval_every=eval_every,
        batch_questions=batch_questions,
        learning_rate=learning_rate,
        weight_decay=weight_decay,
        seed=seed,
    )
    run.critic.save(output_dir, overwrite)
    return Answer(
        run, f"Wrote {output_dir}, as of step {run.selected_step} of {run.steps}.", scores(run.test)
    )


def attach(
    agent: o.Agent,
    critic: o.Critic,
    out: o.Out,
    choose: Annotated[bool, Option("--choose", help="Have it pick the best candidate.")] = False,
    candidates: o.Candidates = None,
    spread: o.Spread = None,
    horizon: o.Horizon = None,
    executor: o.Executor = None,
    overwrite: o.Overwrite = False,
) -> Answer:
    """Add a critic to an agent, as its forecaster or its chooser."""
    check_output(out, overwrite)
    joined = surefoot.attach(
        agent, critic, choose=choose, candidates=candidates, spread=spread, horizon=horizon, executor=executor
    )
    joined.save(out, overwrite)
    role = "chooser" if choose else "forecaster"
    return Answer({"role": role, **dict(joined.playing)}, f"Wrote {out}, with the critic as its {role}.")


def score(critic: o.Critic, data: o.Data, columns: "surefoot.Columns", device: o.Device = "cpu") -> Answer:
    """Judge a critic's probabilities on real outcomes."""
    result = surefoot.score(critic, surefoot.read(data, columns), device)
    return Answer(result, scores(result))


def scores(score: "Score") -> Table:
    interval = " ({:.3f} to {:.3f})".format(*score.brier_interval) if score.brier_interval else ""
    return facts(
        {
            "Judged on": f"{score.decisions} decisions of {score.episodes} episodes that it has not seen",
            "Brier": f"{score.brier:.3f}{interval}; lower is better",
            "Baselines": f"{score.prior_brier:.3f} for a constant, {score.time_brier:.3f} from the time alone",
            "NLL": f"{score.nll:.3f}",
            "Calibration error": f"{score.ece:.3f}",
            "Left out": f"{score.left_out} seen or unlabelled" if score.left_out else None,
        }
    )
