"""Arguments and flags that several commands take."""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import surefoot
from surefoot.base.errors import SurefootError

if TYPE_CHECKING:
    from surefoot.control.environment import Environment
    from surefoot.episodes.readers import Columns

Data = Annotated[Path, Argument(help="Recordings: Surefoot's, LeRobot's, a zarr or a CSV log.")]
Agent = Annotated[Path, Argument(help="A saved agent's folder.")]
Critic = Annotated[Path, Argument(help="A folder that `train` wrote.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an output that exists.")]
Count = Annotated[int, Option(help="How many episodes.")]
Seed = Annotated[int, Option(help="Fixes every random draw.")]
Device = Annotated[str, Option(help="Where networks run: auto, cpu, cuda…")]
Workers = Annotated[int | None, Option(help="Processes to play in. Default: all cores, for a long job.")]
Preset = Annotated[str | None, Option(help="A task's features and settings: pusht, or a TOML file.")]
Horizon = Annotated[int | None, Option(help="The steps of a chunk to play.")]
Executor = Annotated[str | None, Option(help="commit, track, adaptive, coherent, hold or ensemble.")]
Candidates = Annotated[int | None, Option(help="How many chunks to choose among.")]
Spread = Annotated[float | None, Option(help="How much to vary candidates, in recorded step sizes.")]
Deadline = Annotated[int | None, Option(help="The steps allowed for an episode.")]
TdSteps = Annotated[int | None, Option(help="The decisions that a TD target looks ahead.")]
TdWeight = Annotated[float | None, Option(help="0 is Monte Carlo, and 1 (the default) pure TD.")]


def _column(help: str) -> Any:
    return Option(help=help, rich_help_panel="Reading recordings")


def _columns(
    observation_column: Annotated[list[str] | None, _column("Repeat, or use a pattern: 'joint_*'.")] = None,
    action_column: Annotated[list[str] | None, _column("Repeat, or use a pattern.")] = None,
    episode_column: Annotated[str | None, _column("Names each row's episode.")] = None,
    timestamp_column: Annotated[str | None, _column("Gives each row's time.")] = None,
    success_column: Annotated[str | None, _column("Says whether the episode succeeded.")] = None,
    fps: Annotated[float | None, _column("Steps a second.")] = None,
) -> "Columns":
    return surefoot.Columns.checked(
        observation=observation_column or None,
        action=action_column or None,
        episode=episode_column,
        timestamp=timestamp_column,
        success=success_column,
        fps=fps,
    )


def _environment(
    env: Annotated[str | None, Option(help="A Gymnasium id, or module:Id.")] = None,
    env_arg: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Passed to it. Repeat.")] = None,
    deadline: Deadline = None,
) -> "Environment | None":
    if env is None and (env_arg or deadline is not None):
        raise SurefootError("--env-arg and --deadline describe an environment. Name it with --env.")
    return None if env is None else surefoot.Environment(env, dict(map(_key_value, env_arg or ())), deadline)


def required(environment: "Environment | None") -> "Environment":
    if environment is None:
        raise SurefootError("Name the environment with --env, such as --env surefoot/Slalom-v0.")
    return environment


def _key_value(pair: str) -> tuple[str, Any]:
    """A value is a number, Boolean, list or quoted text if it reads as one, and plain text otherwise."""
    key, equals, text = (part.strip() for part in pair.partition("="))
    if not (key and equals):
        raise SurefootError(f"--env-arg takes KEY=VALUE, such as gust=0.08 (got {pair!r}).")
    if text.lower() in _WORDS:
        return key, _WORDS[text.lower()]
    try:
        return key, ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return key, text


_WORDS = {"true": True, "false": False, "none": None, "null": None}
GROUPS: dict[str, Callable[..., Any]] = {"columns": _columns, "environment": _environment}
