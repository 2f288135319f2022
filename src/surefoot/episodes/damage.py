"""A decoder's failure, as an error that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from surefoot.base.errors import SurefootError, explain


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
