"""A case is one episode's start: a game, its arguments and a seed. A file holds one case a line."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from surefoot.base.errors import SurefootError, explain
from surefoot.base.files import new_file
from surefoot.base.limits import LIST_BYTES, read_text
from surefoot.base.types import Location
from surefoot.episodes.origins import Case, require_simulator


def read_cases(path: Location) -> tuple[Case, ...]:
    lines = read_text(Path(path), LIST_BYTES).split("\n")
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
    for env in dict.fromkeys(case.env for case in cases):
        require_simulator(env)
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
    with new_file(path, overwrite) as draft:
        draft.write_text("".join(lines.values()), encoding="utf-8", newline="\n")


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
