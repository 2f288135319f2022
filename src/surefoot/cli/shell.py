"""What every command shares: `--json`, progress, resuming, short errors, and flags that come as a group."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, redirect_stdout, suppress
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from surefoot.base.errors import SurefootError
from surefoot.base.folders import file_digest, folder_hash, is_saved_folder
from surefoot.base.progress import SafeConsole, printable, show_progress
from surefoot.base.resuming import is_own_output, resumable
from surefoot.base.trust import trust
from surefoot.cli.options import GROUPS, Resume
from surefoot.cli.outputs import OUTPUTS, check_free, check_outputs, output_of
from surefoot.cli.stopping import stoppable
from surefoot.cli.streams import answer_stream

_KEEPING = ("fit", "rollout", "train", "improve")
_RESUMING = (*_KEEPING, "experiment")  # which keeps its own progress, and always resumes
_NO_PART_OF_A_RESULT = (*OUTPUTS, "overwrite", "resume", "workers", "device", "timeout")


class Answer:
    """A command's result: the object that `--json` prints, and what a person reads instead."""

    def __init__(self, result: Any, *shown: RenderableType, failed: bool = False) -> None:
        """A command that has `failed` prints its answer all the same, and exits 1."""
        self.result, self.shown, self.failed = result, shown, failed


def command(function: Callable[..., Answer]) -> Callable[..., None]:
    """A Typer command. A parameter that is named in `GROUPS` stands for the flags that build its value.

    `keywords` gathers the flags after `*`, which go to the library under their own names.

    A command that is named in `_KEEPING` keeps its progress beside its output, and takes --resume.
    """
    own, title = inspect.signature(function).parameters, function.__name__
    groups = {name: inspect.signature(GROUPS[name]).parameters for name in own if name in GROUPS}
    passed_on = [name for name, flag in own.items() if flag.kind is flag.KEYWORD_ONLY]

    @wraps(function)
    def run(as_json: bool, **values: Any) -> None:
        answers = answer_stream()
        try:
            if title != "experiment":  # which knows its inputs, and replaces nothing when it resumes
                check_outputs(title, values)
            with (
                stoppable(),
                redirect_stdout(sys.stderr),  # an environment may print
                show_progress(),
                _kept(title, values) if title in _KEEPING else nullcontext(),
            ):
                _note_module(values.get("env"))
                for name, flags in groups.items():
                    values[name] = GROUPS[name](**{flag: values.pop(flag) for flag in flags})
                values["keywords"] = {name: values[name] for name in passed_on}
                check_free(title, values)
                answer = function(**{name: values[name] for name in own})
        except (SurefootError, OSError) as error:
            print(printable(f"Error: {error}"), file=sys.stderr)
            raise typer.Exit(2) from error
        with redirect_stdout(answers):
            _show(answer, as_json)
        if answer.failed:
            raise typer.Exit(1)

    flags = {key: flag for name in own for key, flag in groups.get(name, {name: own[name]}).items()}
    flags.pop("keywords", None)
    shared = inspect.signature(_shared).parameters
    flags |= {key: flag for key, flag in shared.items() if title in _RESUMING or key != "resume"}
    listed = sorted(flags.values(), key=lambda flag: flag.name in ("overwrite", "as_json"))  # last in --help
    run.__signature__ = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in listed])  # type: ignore[attr-defined]
    run.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
    return run


def _show(answer: Answer, as_json: bool) -> None:
    if as_json:
        print(json.dumps(answer.result, default=plain, allow_nan=False), flush=True)
        return
    console = SafeConsole(markup=False, highlight=False, emoji=False)
    for part in answer.shown:
        console.print(part, soft_wrap=isinstance(part, str))


def _kept(name: str, values: dict[str, Any]) -> AbstractContextManager[None]:
    if (out := output_of(values)) is None:
        if values["resume"] and not values.get("env"):
            raise SurefootError("There is nothing to resume. Give the output of the run that was stopped.")
        return nullcontext()
    values["overwrite"] |= values["resume"] and is_own_output(out)  # it was stopped at its report, say
    finished = is_saved_folder(out) and not Path(f"{out}.unfinished").exists()
    if finished and values["resume"] and not values["overwrite"]:
        raise SurefootError(f"{out} is finished, so there is nothing to resume. --overwrite replaces it.")
    settings = {key: _stamp(value) for key, value in values.items() if key not in _NO_PART_OF_A_RESULT}
    return resumable(
        out, {"command": name, **settings}, resume=values["resume"], overwrite=values["overwrite"]
    )


def _stamp(value: Any) -> Any:
    """An input is known by what it holds, where that is quick to tell."""
    if not isinstance(value, Path):
        return value
    if is_saved_folder(value):
        return f"the folder with the hash {folder_hash(value)}"
    return (
        f"the file with the hash {file_digest(value).hex()[:16]}" if value.is_file() else str(value.resolve())
    )


def _note_module(env: str | None) -> None:
    """The user has named it, so the episodes and cases that come of it may name it too."""
    if module := (env or "").rpartition(":")[0]:
        with suppress(OSError):  # a home that cannot be written stops no rollout
            trust(module)


def plain(result: Any) -> Any:
    """A dataclass as a dictionary, less the fields that its repr leaves out; NumPy values as Python's."""
    if is_dataclass(result):
        return {field.name: getattr(result, field.name) for field in fields(result) if field.repr}
    return result.tolist()


def _shared(
    resume: Resume = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None: ...
