"""Finding a user's own code by its source: `module:name` or `file.py:name`."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from surefoot.base.errors import SurefootError
from surefoot.base.folders import file_digest
from surefoot.base.trust import is_trusted, trust


def located(source: str) -> str:
    """The source as it is found from any folder: a file, or a module in this folder, gets its full path."""
    place, _, name = source.rpartition(":")
    file = Path(place if place.endswith(".py") else f"{place}.py")
    return f"{file.resolve()}:{name}" if file.is_file() else source


def name_of(function: Callable[..., Any]) -> str:
    """How another process could import it, if it can."""
    module, name = getattr(function, "__module__", None), getattr(function, "__qualname__", "<object>")
    return located(f"{module}:{name}")


def find(source: str) -> Any:
    place, _, name = source.rpartition(":")
    if is_file := place.endswith(".py"):
        if not (Path(place).is_file() or os.environ.get("SUREFOOT_WORKER")):  # a worker is sent the file
            raise SurefootError(f"{place} does not exist.")
        sys.path += {str(Path(place).parent)} - set(sys.path)
    try:
        module = importlib.import_module(Path(place).stem if is_file else place)
        found = reduce(getattr, name.split("."), module)
    except Exception as error:
        raise SurefootError(f"Cannot import {source}: {type(error).__name__}: {error}") from error
    if is_file and Path(module.__file__ or "").resolve() != Path(place).resolve():
        raise SurefootError(f"Another module is named {module.__name__}, so rename {place}.")
    if not callable(found):
        raise SurefootError(
            f"{source} is not callable. Name a function that gives a chunk for an observation."
        )
    return found


def file_hash(found: Any) -> str | None:
    """Of the file that defines it."""
    file = Path(getattr(inspect.getmodule(found), "__file__", None) or "")
    return file_digest(file).hex() if file.is_file() else None


def adopt(given: str | type) -> str:
    """The source of a class that the user has named, and so trusts."""
    trust(source := located(given) if isinstance(given, str) else name_of(given))
    return source


def require_trusted(source: str) -> str:
    """A stored folder may come from anyone, and its source is code to run or an address to send to."""
    if not is_trusted(source):
        raise SurefootError(
            f"This agent runs {source}, which you have not wrapped on this machine. If you trust it, run "
            "`surefoot trust` on that source once."
        )
    return source


def require_importable(source: str) -> None:
    if "<" in source or source.startswith("__main__:"):
        raise SurefootError(f"{source} could not be imported again. Put it in a file, and give file.py:name.")
