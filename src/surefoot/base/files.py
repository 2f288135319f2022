"""Single files, written whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import check_output, flush, require_no_part
from surefoot.base.types import Location


def check_file(path: Location, overwrite: bool) -> None:
    """Refuse a file that could not be written, so that long work can fail before it starts."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise SurefootError(f"{path} is not an ordinary file. Choose another name.")
    if path.exists() and overwrite:
        require_no_part(path)
        path = path.resolve().with_name(f".{path.name}.unfinished")  # only its folder must be writable
    check_output(path, overwrite=False)


@contextmanager
def new_file(path: Location, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft to write. It takes the name `path` only once it is whole and on disk."""
    check_file(path, overwrite)
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{final.name}.unfinished-", dir=final.parent) as scratch:
        draft = Path(scratch, Path(path).name)
        yield draft
        flush(draft)
        check_file(path, overwrite)  # another run may have taken the name meanwhile
        draft.replace(final)
