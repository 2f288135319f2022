"""How large an input may be. Each limit is far above real use; `docs/limits.md` lists them all."""

from functools import cached_property
from pathlib import Path

from surefoot.base.errors import SurefootError

MOST_OBSERVED, MOST_ACTED = 10_000, 1_000  # numbers in one step
LARGEST_NUMBER = 1e15  # in a recording: sums of the squares of larger ones overflow float32
MOST_PIXELS = 2**24  # in one frame: twice those of 4K
SETTINGS_BYTES = 2**22  # a file that describes something: a preset, an experiment, a dataset's features
LIST_BYTES = 2**28  # a file with a line for each episode or case
FREELY_UNPACKED, MOST_UNPACKED = 2**28, 2**36  # bytes of a recording in memory
MOST_EXPANSION = 200  # past FREELY_UNPACKED, those bytes over its size on disk
_STEP_BYTES, _EPISODE_BYTES = 64, 1000  # that it takes to keep track of one


def check_dimensions(observed: int, acted: int, source: object) -> None:
    for role, count, most in (("observation", observed, MOST_OBSERVED), ("action", acted, MOST_ACTED)):
        if count > most:
            raise SurefootError(
                f"{source} has {role}s of {count:,} numbers, and the limit is {most:,}. "
                f"Choose fewer with --{role}-column."
            )


def check_pixels(pixels: int, source: object) -> None:
    if pixels > MOST_PIXELS:
        raise SurefootError(
            f"{source} has frames of {pixels:,} pixels, and the limit is {MOST_PIXELS:,}. Scale them down."
        )


def check_size(file: object, size: int, most: int) -> None:
    if size > most:
        raise SurefootError(
            f"{file} takes {amount(size)}, and the limit for such a file is {amount(most)}. "
            "Check that it is the right file."
        )


def read_text(file: Path, most: int = SETTINGS_BYTES) -> str:
    """A UTF-8 file of at most so many bytes."""
    try:
        if file.exists() and not file.is_file():  # a pipe or a device might never end
            raise SurefootError(f"{file} is not an ordinary file.")
        check_size(file, file.stat().st_size, most)
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SurefootError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SurefootError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error


def amount(size: int) -> str:
    unit, scale = ("GiB", 2**30) if size >= 2**30 else ("MiB", 2**20) if size >= 2**20 else ("KiB", 2**10)
    return f"{min(size, 2**90) / scale:,.1f} {unit}".replace(".0 ", " ")


class Allowance:
    """The memory that reading a recording may take. A reader spends each declared size before it unpacks."""

    def __init__(self, source: Path) -> None:
        self._source, self._spent = source, 0

    def spend(self, size: int = 0, *, steps: int = 0, episodes: int = 0) -> None:
        self._spent += max(size + steps * _STEP_BYTES + episodes * _EPISODE_BYTES, 0)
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
        top = next(path for path in (self._source, *self._source.parents) if path.exists())  # of file/mask/…
        files = top.rglob("*") if top.is_dir() else [top]
        return sum(file.stat().st_size for file in files if file.is_file())
