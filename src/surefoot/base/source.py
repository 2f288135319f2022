"""Surefoot's own source, as a record of which code made a result."""

import hashlib
import zipfile
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@cache
def source_hash() -> str:
    digest = hashlib.sha256()
    for name, code in _source().items():
        digest.update(name.encode() + code)
    return digest.hexdigest()[:16]


def archive_source(file: Path) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, code in _source().items():
            archive.writestr(zipfile.ZipInfo(name), code, zipfile.ZIP_DEFLATED)


def _source() -> dict[str, bytes]:
    files = sorted(_PACKAGE.rglob("*.py"))
    return {file.relative_to(_PACKAGE.parent).as_posix(): file.read_bytes() for file in files}
