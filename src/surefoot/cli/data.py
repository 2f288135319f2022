"""Commands about recordings."""

from dataclasses import replace
from typing import Annotated

from typer import Option

import surefoot
from surefoot.cli import options as o
from surefoot.cli.rollouts import tallied
from surefoot.cli.shell import Answer
from surefoot.cli.tables import facts


def inspect(data: o.Data, columns: "surefoot.Columns") -> Answer:
    """Say what a recording holds, and how it was understood."""
    seen = surefoot.inspect(data, columns)
    shortest, median, longest = seen.lengths
    roles = zip(seen.action_names, seen.action_roles, strict=False)
    named = {
        "Format": seen.format,
        "Episodes": f"{seen.episodes}, of {shortest} to {longest} steps (median {median})",
        "Frames": f"{seen.frames}, " + (f"{seen.fps:g} a second" if seen.fps else "at an unknown rate"),
        "Outcomes": ", ".join(f"{count} {outcome}" for outcome, count in seen.outcomes.items()),
        "Rescued": f"{seen.rescued} by a person, which count as the policy's failures"
        if seen.rescued
        else None,
        "Observation": f"{seen.observation_dim} numbers: {', '.join(seen.observation_names)}",
        "Action": f"{seen.action_dim} numbers: {', '.join(seen.action_names)}",
        "Actions are": f"{seen.actions}: {seen.actions_reason}",
        "Grippers' actions": ", ".join(name for name, role in roles if role == "gripper") or None,
        **{kind.capitalize(): ", ".join(columns) for kind, columns in seen.scene.items()},
        "Played by": ", ".join(seen.policies) or None,
    }
    return Answer(seen, facts(named), *seen.notes)


def record(
    environment: "surefoot.Environment | None",
    out: o.Out,
    keywords: o.Keywords,
    split: o.Splits = None,
    overwrite: o.Overwrite = False,
    *,
    cases: o.Cases = None,
    episodes: Annotated[int | None, Option(help="How many episodes.")] = None,
    tags: Annotated[bool, Option("--tags", help="Keep each operator's route as a tag.")] = False,
    dagger: Annotated[int, Option(help="Rounds of DAgger, which store a plan with every frame.")] = 0,
    bandwidth: Annotated[float | None, Option(help="Of the clone that plays DAgger's rounds.")] = None,
    epsilon: o.Epsilon = None,
    env_batch: o.EnvBatch = None,
    seed: o.Seed = 0,
    workers: o.Workers = None,
) -> Answer:
    """Record demonstrations by a built-in task's teacher, or by a game's own."""
    from surefoot.evaluation.rollout import Tally

    recorded = surefoot.record(environment, splits=o.words(split), **keywords)
    surefoot.write(recorded, out, overwrite)
    tally, lost = Tally.of(recorded), (episodes or len(recorded)) - len(recorded)
    said = [f"{lost} broke off, and were left out."] * bool(lost)
    return Answer(replace(tally, faults=tally.faults + lost), *tallied(tally, out), *said)
