"""What every command shares: `--json`, progress, short errors, and flags that come as a group."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer
from rich.console import Console, RenderableType

from surefoot.base.errors import SurefootError
from surefoot.base.progress import show_progress
from surefoot.cli.options import GROUPS


class Answer:
    """A command's result: the object that `--json` prints, and what a person reads instead."""

    def __init__(self, result: Any, *shown: RenderableType) -> None:
        self.result, self.shown = result, shown


def command(function: Callable[..., Answer]) -> Callable[..., None]:
    """A Typer command. A parameter that is named in `GROUPS` stands for the flags that build its value."""
    own = inspect.signature(function).parameters
    groups = {name: inspect.signature(GROUPS[name]).parameters for name in own if name in GROUPS}

    @wraps(function)
    def run(as_json: bool, **values: Any) -> None:
        try:
            with redirect_stdout(sys.stderr), show_progress():  # an environment may print
                for name, flags in groups.items():
                    values[name] = GROUPS[name](**{flag: values.pop(flag) for flag in flags})
                answer = function(**values)
        except (SurefootError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(2) from error
        if as_json:
            print(json.dumps(answer.result, default=plain, allow_nan=False))
            return
        console = Console(markup=False, highlight=False, emoji=False)
        for part in answer.shown:
            console.print(part, soft_wrap=isinstance(part, str))

    flags = [flag for name in own for flag in groups.get(name, {name: own[name]}).values()]
    flags += inspect.signature(_json).parameters.values()
    run.__signature__ = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def plain(result: Any) -> Any:
    """A dataclass as a dictionary, less the fields that its repr leaves out; NumPy values as Python's."""
    if is_dataclass(result):
        return {field.name: getattr(result, field.name) for field in fields(result) if field.repr}
    return result.tolist()


def _json(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None: ...
