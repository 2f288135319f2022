"""How large an input may be. Each limit is far above real use; `docs/limits.md` lists them all."""

from functools import cached_property
from pathlib import Path

from surefoot.base.errors import SurefootError

MOST_OBSERVED, MOST_ACTED = 10_000, 1_000  # numbers in one step
SETTINGS_BYTES = 2**22  # a file that describes something: a preset, an experiment, a dataset's features
LIST_BYTES = 2**28  # a file with a line for each episode or case
FREELY_UNPACKED, MOST_EXPANSION, MOST_UNPACKED = 2**28, 200, 2**36  # bytes; times the size on disk; bytes


def check_dimensions(observed: int, acted: int, source: object) -> None:
    for role, count, most in (("observation", observed, MOST_OBSERVED), ("action", acted, MOST_ACTED)):
        if count > most:
            raise SurefootError(
                f"{source} has {role}s of {count:,} numbers, and the limit is {most:,}. "
                f"Choose fewer with --{role}-column."
            )


def check_size(file: object, size: int, most: int) -> None:
    if size > most:
        raise SurefootError(
            f"{file} takes {amount(size)}, and the limit for such a file is {amount(most)}. "
            "Check that it is the right file."
        )


def read_text(file: Path, most: int = SETTINGS_BYTES) -> str:
    """A UTF-8 file of at most so many bytes."""
    if not file.is_file():  # a pipe or a device might never end
        raise SurefootError(f"{file} {'is not a file' if file.exists() else 'does not exist'}.")
    check_size(file, file.stat().st_size, most)
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SurefootError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error


def amount(size: int) -> str:
    unit, scale = ("GiB", 2**30) if size >= 2**30 else ("MiB", 2**20) if size >= 2**20 else ("KiB", 2**10)
    return f"{min(size, 2**90) / scale:,.1f} {unit}".replace(".0 ", " ")


class Allowance:
    """The memory that reading a recording may take. A reader spends each declared size before it unpacks."""

    def __init__(self, source: Path) -> None:
        self._source, self._spent = source, 0

    def spend(self, size: int) -> None:
        self._spent += max(size, 0)
        self.check(self._spent)

    def check(self, size: int) -> None:
        """For something that is held only briefly."""
        if size <= FREELY_UNPACKED:
            return
        claim = f"{self._source} would unpack to {amount(size)} or more"
        if size > MOST_UNPACKED:
            raise SurefootError(
                f"{claim}, and the limit is {amount(MOST_UNPACKED)}. If it is not damaged, split it up."
            )
        if size > MOST_EXPANSION * self._stored:
            raise SurefootError(
                f"{claim} from {amount(self._stored)} on disk, and the limit is {MOST_EXPANSION} times as "
                "much. If it is not damaged, save it without compression."
            )

    @cached_property
    def _stored(self) -> int:
        files = self._source.rglob("*") if self._source.is_dir() else [self._source]
        return sum(file.stat().st_size for file in files if file.is_file())
