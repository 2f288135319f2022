"""A case is one episode's start: a game, its arguments and a seed. A file holds one case a line."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from surefoot.base.errors import SurefootError, explain
from surefoot.base.types import Location
from surefoot.episodes.origins import Case


def read_cases(path: Location) -> tuple[Case, ...]:
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise SurefootError(f"Cannot read the cases in {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SurefootError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    cases, first_lines = [], dict[str, int]()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            case = Case.model_validate_json(line)
        except ValidationError as error:
            cause = explain(error).replace("at line 1 column", "at column")
            raise SurefootError(
                f"{path}, line {number}: {cause}. Each line must hold one case, as a JSON object."
            ) from error
        if (first := first_lines.setdefault(case.id, number)) != number:
            raise SurefootError(
                f"{path}, line {number}: line {first} has the id {case.id!r} too. Rename one."
            )
        cases.append(case)
    if not cases:
        raise SurefootError(f"{path} holds no cases. Make some with: surefoot cases --out FILE")
    return tuple(cases)


def write_cases(cases: Iterable[Case], path: Location, overwrite: bool = False) -> None:
    """Write JSON Lines. The file takes its name only once it is whole and on disk."""
    lines: dict[str, str] = {}
    for case in cases:
        if case.id in lines:
            raise SurefootError(f"Two cases have the id {case.id!r}. Rename one.")
        lines[case.id] = case.model_dump_json() + "\n"
    if not lines:
        raise SurefootError(f"There are no cases to write to {path}.")
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise SurefootError(f"{path} is not an ordinary file. Choose another name.")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{final.name}.unfinished-", dir=final.parent) as scratch:
            draft = Path(scratch, "new")
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(lines.values())
                file.flush()
                os.fsync(file.fileno())
            if final.exists() and not overwrite:
                raise SurefootError(f"{path} already exists. Choose another name, or pass --overwrite.")
            draft.replace(final)
    except OSError as error:
        raise SurefootError(f"Cannot write {path}: {error.strerror}.") from error


def check_splits(cases: Iterable[Case]) -> None:
    """Refuse a layout that appears in two splits."""
    firsts: dict[tuple[str, str], Case] = {}
    for case in cases:
        first = firsts.setdefault((case.task, case.layout), case)
        if first.split != case.split:
            raise SurefootError(
                f"The cases {first.id} ({first.split}) and {case.id} ({case.split}) have the same layout. "
                "No layout may appear in two splits: remove one, or move it to the other's split."
            )
