"""The one error that bad input raises, and other libraries' failures put in its terms."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from pydantic import ValidationError


class SurefootError(ValueError):
    """Bad input. The message names the cause and the fix."""


class NoRoomError(SurefootError):
    """The disk is full. Nothing that was on it is harmed."""


def explain(error: ValidationError) -> str:
    """A validation error as one line that names each field, its rule and the value given."""
    faults = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"]))
        rule = fault["msg"].removeprefix("Value error, ")
        given = "" if isinstance(fault["input"], dict) else f" (got {fault['input']!r:.60})"
        faults.append(f"{field}: {rule}{given}" if field else rule)
    return "; ".join(faults[:3])


def refuse(reason: str, **flags: object) -> None:
    """Refuse any of these settings that was given, since it would do nothing."""
    if given := [name for name, value in flags.items() if value is not None]:
        raise SurefootError(f"--{given[0].replace('_', '-')} {reason}. Leave it out.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SurefootError(
            f"This needs the package {error.name}. In Surefoot's folder, run: pip install '.[{extra}]'"
        ) from error


@contextmanager
def decoding(file: object) -> Iterator[None]:
    """Wrap a library's read of one file. Codecs share no exception type, so this catches all."""
    try:
        yield
    except (SurefootError, MemoryError):
        raise
    except PermissionError as error:
        raise SurefootError(f"Cannot read {file}: permission denied. Make it readable.") from error
    except Exception as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error).partition("\n")[0]
        raise SurefootError(f"{file} is damaged ({cause:.160}). Restore it from a copy.") from error


def lerobot(module: str) -> ModuleType:
    """One of LeRobot's modules."""
    return import_extra(f"lerobot.{module}", "lerobot")
