"""Commands that train a critic, judge it, and give it to an agent."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from rich.table import Table
from typer import Option

import surefoot
from surefoot.base.errors import SurefootError
from surefoot.cli import games, pages
from surefoot.cli import options as o
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts

if TYPE_CHECKING:
    from surefoot.critics.alarm import Warnings
    from surefoot.learning.scoring import Score


def train(
    input: Annotated[Path, Option(help="Episodes with outcomes, or a question dataset.")],
    columns: "surefoot.Columns",
    game_training: dict[str, Any],
    keywords: o.Keywords,
    output_dir: Annotated[Path | None, Option(help="The folder to write.")] = None,
    discount: o.Discount = None,
    agent: Annotated[
        Path | None, Option(help="See its features; with --discount, go on from its chooser.")
    ] = None,
    critic: o.OwnCritic = None,
    false_alarms: o.FalseAlarms = None,
    validate_only: Annotated[bool, Option("--validate-only", help="Check the episodes, and stop.")] = False,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    *,
    preset: o.Preset = None,
    horizon: Annotated[int | None, Option(help="The steps of a chunk to read. Default: as played.")] = None,
    deadline: o.Deadline = None,
    td_n_step: o.TdSteps = None,
    td_weight: o.TdWeight = None,
    target_update_every: Annotated[int | None, Option(help="Updates between target copies.")] = None,
    loss: Annotated[
        Literal["brier", "ce", "paired_brier_pg"] | None, Option(help="The loss on outcomes.")
    ] = None,
    steps: Annotated[int | None, Option(help="How many updates. Default: to suit the data.")] = None,
    eval_every: Annotated[int | None, Option(help="Updates between checks on held-out episodes.")] = None,
    batch_questions: Annotated[int | None, Option(help="Decisions in an update.")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's peak rate.")] = None,
    weight_decay: Annotated[float | None, Option(help="AdamW's decay.")] = None,
    seed: o.Seed = 0,
) -> Answer:
    """Train a critic: the probability of success, for each candidate chunk or move."""
    from surefoot.learning.games.questions import read_for_critic

    if output_dir is None and not validate_only:
        raise SurefootError("Give --output-dir, or --validate-only to check the episodes alone.")
    data, training = read_for_critic(input, columns, critic), game_training | keywords
    if output_dir is None or validate_only:
        counts = surefoot.validate(data, **training)
        said = "Fit to train on: {episodes} episodes, {decisions} decisions.".format(**counts)
        return Answer(counts, *([games.question_counts(counts)] if "splits" in counts else []), said)
    run = surefoot.train(
        data,
        discount=discount,
        agent=agent,
        critic=critic,
        false_alarms=false_alarms,
        device=device,
        **training,
    )
    run.critic.save(output_dir, overwrite)
    named = {
        "Trained": run.backbone
        and f"the {run.backbone} backbone, at the stage {run.stage}, in {run.seconds:.0f} s",
        "Development loss": run.development_nll.get(run.selected_step)
        and f"{run.development_nll[run.selected_step]:.3f}",
        "Target network": f"{run.target_refreshes} copies, {run.target_inferences} inferences"
        if run.target_refreshes
        else None,
    }
    wrote = f"Wrote {output_dir}, as of step {run.selected_step} of {run.steps}."
    return Answer(run, wrote, facts(named), *([scores(run.test)] if run.test else []))


def attach(
    agent: o.Agent,
    critic: o.Critic,
    out: o.Out,
    keywords: o.Keywords,
    overwrite: o.Overwrite = False,
    *,
    choose: Annotated[bool, Option("--choose", help="Have it pick the best candidate.")] = False,
    candidates: o.Candidates = None,
    spread: o.Spread = None,
    horizon: o.Horizon = None,
    executor: o.Executor = None,
    delay: o.Delay = None,
    background: o.Background = None,
    alarm_rollouts: Annotated[Path | None, Option(help="Held-out episodes to set the alarm on.")] = None,
    false_alarms: o.FalseAlarms = None,
    controller: o.Controller = None,
    epsilon: o.Epsilon = None,
) -> Answer:
    """Add a critic to an agent, as its forecaster or its chooser."""
    joined = surefoot.attach(agent, critic, **keywords)
    joined.save(out, overwrite)
    role = "chooser" if choose else "forecaster"
    return Answer({"role": role, **dict(joined.playing)}, f"Wrote {out}, with the critic as its {role}.")


def score(
    critic: o.Critic,
    data: o.Data,
    columns: "surefoot.Columns",
    split: Annotated[list[str] | None, o.for_games("The splits to judge on. Default: test.")] = None,
    report: pages.Report = None,
    device: o.Device = "cpu",
    overwrite: o.Overwrite = False,
) -> Answer:
    """Judge a critic's probabilities on real outcomes."""
    from surefoot.learning.games.questions import read_for_critic

    result = surefoot.score(critic, read_for_critic(data, columns), device, splits=o.words(split))
    return pages.reported(Answer(result, scores(result)), overwrite, report=report)


def scores(score: "Score") -> Table:
    interval = " ({:.3f} to {:.3f})".format(*score.brier_interval) if score.brier_interval else ""
    return facts(
        {
            "Judged on": f"{score.decisions} decisions of {score.episodes} episodes"
            + (", by cross-validation" if score.cross_validated else " that it has not seen"),
            "States": "the plain success rate, as its network showed no more skill"
            if score.plain_rate
            else None,
            "Unknown": f"at {score.unknown} decisions, far from all that it has seen"
            if score.unknown
            else None,
            "Brier": f"{score.brier:.3f}{interval}; lower is better",
            "Baselines": f"{score.prior_brier:.3f} for a constant, {score.time_brier:.3f} by time alone",
            "NLL": f"{score.nll:.3f}",
            "Calibration error": f"{score.ece:.3f}",
            "Alarm": _warned(score.alarm),
            "By time alone": _warned(score.time_alarm),
            "Left out": f"{score.left_out} seen or unlabelled" if score.left_out else None,
        }
    )


def _warned(warnings: "Warnings | None") -> str | None:
    if warnings is None:
        return None
    said = [] if warnings.false_alarms is None else [f"sounds in {warnings.false_alarms:.1%} of successes"]
    if warnings.recall is not None:
        said.append(
            f"catches {warnings.recall:.1%} of failures, {warnings.lead_steps:.0f} steps ahead on average"
        )
    return "; ".join(said)
