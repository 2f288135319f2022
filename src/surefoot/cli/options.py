"""Arguments and flags that several commands take."""

import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import surefoot
from surefoot.base.errors import SurefootError, refuse

if TYPE_CHECKING:
    from surefoot.episodes.readers import Columns
    from surefoot.rollouts.environment import Environment

Keywords = dict[str, Any]  # the values of a command's flags after `*`, which the library takes as they are
Data = Annotated[Path, Argument(help="Recordings: Surefoot's, LeRobot's, a zarr or a CSV log.")]
Agent = Annotated[Path, Argument(help="A saved agent's folder.")]
Critic = Annotated[Path, Argument(help="A folder that `train` wrote.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an output that exists.")]
Seed = Annotated[int, Option(help="Fixes every random draw.")]
Device = Annotated[str, Option(help="Where networks run: auto, cpu, cuda…")]
Workers = Annotated[
    Any,
    Option(
        parser=lambda text: int(text) if re.fullmatch(r"-?\d+", text) else text,
        metavar="N|ray|ray://…",
        help="Local processes, or a Ray cluster. Default: all cores, for a long job.",
    ),
]
Resume = Annotated[bool, Option("--resume", help="Go on with this command's run that was stopped.")]
Preset = Annotated[str | None, Option(help="A task's features and settings: pusht, or a TOML file.")]
Horizon = Annotated[int | None, Option(help="The steps of a chunk to play.")]
Executor = Annotated[str | None, Option(help="commit, track, adaptive, coherent, hold or ensemble.")]
Candidates = Annotated[int | None, Option(help="How many chunks to choose among.")]
Spread = Annotated[float | None, Option(help="How much to vary candidates, in recorded step sizes.")]
Delay = Annotated[
    int | None, Option(help="The steps that an inference takes. Simulated, unless --background.")
]
Background = Annotated[bool | None, Option("--background", help="Infer on another thread, while playing on.")]
FalseAlarms = Annotated[
    float | None, Option(help="The most of the successes for the alarm to sound in: 0.05.")
]
Deadline = Annotated[int | None, Option(help="The steps allowed for an episode.")]
TdSteps = Annotated[int | None, Option(help="The decisions that a TD target looks ahead.")]
TdWeight = Annotated[float | None, Option(help="0 is Monte Carlo, and 1 pure TD. Default: 1; in games, 0.5.")]
EnvArgs = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Passed to it. Repeat.")]


def for_games(help: str) -> Any:
    return Option(help=help, rich_help_panel="Games")


def _for_text(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Games, with a text backbone")


Cases = Annotated[Path | None, for_games("A file of cases to play, in place of --env.")]
Splits = Annotated[list[str] | None, for_games("Only these splits, such as test,ood.")]
Controller = Annotated[
    Literal["sample", "greedy", "q_greedy"] | None,
    Option(help="Default: q_greedy if it has a critic, or sample."),
]
Epsilon = Annotated[float | None, Option(help="The chance of a candidate at random. Default in games: 0.15.")]
Discount = Annotated[float | None, Option(help="For each step, so that a chooser prefers a quick success.")]
OwnCritic = Annotated[str | None, Option(help="A critic of your own, as file.py:Class.")]
EnvBatch = Annotated[int | None, for_games("Cases played side by side. Default: 8.")]


def _column(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Reading recordings")


def _columns(
    observation_column: Annotated[list[str] | None, _column("Repeat, or use a pattern: 'joint_*'.")] = None,
    action_column: Annotated[list[str] | None, _column("Repeat, or use a pattern.")] = None,
    episode_column: Annotated[str | None, _column("Names each row's episode.")] = None,
    timestamp_column: Annotated[str | None, _column("Gives each row's time.")] = None,
    success_column: Annotated[str | None, _column("Says whether the episode succeeded.")] = None,
    fps: Annotated[float | None, _column("Steps a second.")] = None,
    outcomes: Annotated[Path | None, _column("A side file of episode, outcome.")] = None,
    camera: Annotated[list[str] | None, _column("A camera to embed; repeat, or say all or none.")] = None,
    camera_encoder: Annotated[str | None, _column("Default: facebook/dinov2-small.")] = None,
    follow_links: Annotated[
        bool, _column("Read what links lead to, outside the recording's folder.", "--follow-links")
    ] = False,
) -> "Columns":
    return surefoot.Columns.checked(
        observation=observation_column or None,
        action=action_column or None,
        episode=episode_column,
        timestamp=timestamp_column,
        success=success_column,
        fps=fps,
        outcomes=outcomes,
        cameras=camera or None,
        encoder=camera_encoder,
        follow_links=follow_links,
    )


def _environment(
    env: Annotated[str | None, Option(help="A Gymnasium id, or module:Id.")] = None,
    env_arg: EnvArgs = None,
    deadline: Deadline = None,
    journal: Annotated[
        Path | None, Option(help="Keeps each episode as it ends. On hardware: runs/journal.")
    ] = None,
    resume: Resume = False,
    timeout: Annotated[
        float | None, Option(help="Seconds after which a reset, a step or a chunk has hung. Default: 120.")
    ] = None,
    success_key: Annotated[
        str | None,
        Option(help="The key of info that tells success: task.done. Default: is_success, success."),
    ] = None,
) -> "Environment | None":
    if env is None:
        refuse("needs --env", env_arg=env_arg or None, deadline=deadline, journal=journal, timeout=timeout)
        refuse("needs --env", success_key=success_key)
        return None
    limit = {} if timeout is None else {"timeout": timeout}
    return surefoot.Environment(
        env, arguments(env_arg), deadline, journal, resume, **limit, success_key=success_key
    )


def _game_training(
    stage: Annotated[
        Literal["sft", "critic"] | None, for_games("Default: sft for a teacher's episodes and no checkpoint.")
    ] = None,
    init_checkpoint: Annotated[Path | None, for_games("A game model to start from.")] = None,
    backbone: Annotated[
        str | None, for_games("compact (the default), small, text (Qwen3-0.6B) or a Hugging Face decoder.")
    ] = None,
    td_episodes: Annotated[Path | None, for_games("The episodes that the questions must trace to.")] = None,
    retention_fraction: Annotated[float | None, for_games("The policy's share of the loss: 0.25.")] = None,
    anchor: Annotated[
        float | None, for_games("How firmly the odds rank moves as the teacher does. Compact: 1.")
    ] = None,
    balance: Annotated[Literal["task", "none"] | None, for_games("Default: tasks weigh equally.")] = None,
    backbone_lr: Annotated[float | None, for_games("The backbone's peak rate.")] = None,
    head_lr: Annotated[float | None, for_games("The head's peak rate.")] = None,
    microbatch_questions: Annotated[int | None, for_games("Questions in one forward pass.")] = None,
    max_microbatch_tokens: Annotated[int | None, for_games("Tokens in one forward pass.")] = None,
    max_length: Annotated[int | None, _for_text("Tokens in one path.")] = None,
    precision: Annotated[Literal["fp32", "bf16"] | None, for_games("Of a text backbone.")] = None,
    gradient_checkpointing: Annotated[
        bool | None, _for_text("Saves memory.", "--gradient-checkpointing/--no-gc")
    ] = None,
) -> dict[str, Any]:
    return dict(locals())


def words(lists: list[str] | None) -> list[str]:
    """The words of a flag that may be repeated, or hold a list with commas."""
    return re.findall(r"[^,\s]+", ",".join(lists or ()))


def sources(pairs: list[str] | None) -> dict[str, str]:
    """The source of each key, from KEY=SOURCE."""
    return {key.strip(): source for key, _, source in (pair.partition("=") for pair in pairs or ())}


def arguments(pairs: list[str] | None) -> dict[str, Any]:
    return dict(map(_key_value, pairs or ()))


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
GROUPS: dict[str, Callable[..., Any]] = {
    "columns": _columns,
    "environment": _environment,
    "game_training": _game_training,
}
