"""Saved folders: written whole or not at all, versioned, and checked against their hashes."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar, get_args

from pydantic import PositiveInt, ValidationError

from surefoot.base.errors import SurefootError, explain
from surefoot.base.types import Location, Settings

Kind = Literal[
    "episodes", "journal", "agent", "critic", "demo", "questions", "game model", "game agent", "plan", "step"
]
VERSIONS: dict[Kind, int] = dict.fromkeys(get_args(Kind), 1)
MANIFEST = "manifest.json"
CONFIG = "config.json"
REPORT = "report.html"

S = TypeVar("S", bound=Settings)


class Manifest(Settings, extra="ignore"):
    surefoot: str  # the kind of folder
    version: PositiveInt
    files: dict[str, str]  # relative path -> SHA-256


def check_output(path: Location, overwrite: bool) -> None:
    """Refuse an output that could not be written, so that long work can fail before it starts."""
    path = Path(path)
    parent = next(folder for folder in path.resolve().parents or [path] if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise SurefootError(f"Cannot write {path}: {parent} is not a writable folder.")
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not overwrite:
        raise SurefootError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not is_saved_folder(path):
        raise SurefootError(f"{path} is not a folder that Surefoot wrote, so it stays. Choose another name.")
    if foreign := sorted(set(_files(path)) - set(_manifest(path).files)):
        raise SurefootError(
            f"{path} holds {foreign[0]}, which Surefoot did not write. Move it, or choose another name."
        )


@contextmanager
def new_folder(
    path: Location, kind: Kind, config: Settings | Callable[[], Settings], overwrite: bool = False
) -> Iterator[Path]:
    """Yield a draft folder to fill. It takes the name `path` only once it is whole and on disk.

    A `config` that is a function is called once the folder is filled.
    """
    check_output(path, overwrite)
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{final.name}.unfinished-", dir=final.parent) as scratch:
        draft, replaced = Path(scratch, "new"), Path(scratch, "old")
        draft.mkdir()
        yield draft
        settings = config() if callable(config) else config
        (draft / CONFIG).write_text(settings.model_dump_json(indent=1), encoding="utf-8")
        hashes = {name: _sha256(draft / name) for name in _files(draft)}
        manifest = Manifest(surefoot=kind, version=VERSIONS[kind], files=hashes)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        for name in [*hashes, MANIFEST]:
            with (draft / name).open("rb+") as file:
                os.fsync(file.fileno())
        check_output(path, overwrite)  # another run may have taken the name meanwhile
        try:
            if final.exists():
                final.rename(replaced)
            draft.rename(final)
        finally:
            if replaced.exists() and not final.exists():
                replaced.rename(final)


def open_folder(path: Location, kind: Kind, config: type[S]) -> S:
    """Check a saved folder's kind, version and hashes, and return its settings."""
    path = Path(path)
    if not path.exists():
        raise SurefootError(f"{path} does not exist.")
    manifest = _manifest(path)
    if manifest.surefoot != kind:
        raise SurefootError(f"{path} holds a saved {manifest.surefoot!r}, where {kind!r} is needed.")
    if manifest.version > VERSIONS[kind]:
        raise SurefootError(
            f"{path} has format version {manifest.version}, and this Surefoot reads up to "
            f"{VERSIONS[kind]}. Upgrade Surefoot."
        )
    present = set(_files(path))
    for name in sorted({*manifest.files, *filter(_is_ours, present)}):
        if name not in present:
            raise SurefootError(f"{path / name} is missing. Restore it from a copy.")
        if _sha256(path / name) != manifest.files.get(name):
            raise SurefootError(
                f"{path / name} does not match {MANIFEST}: it is damaged or altered. Restore it from a copy."
            )
    return _parse(path / CONFIG, config)


def is_saved_folder(path: Path) -> bool:
    return (path / MANIFEST).is_file() and b'"surefoot"' in (path / MANIFEST).read_bytes()


def is_report(file: Path) -> bool:
    """Whether Surefoot wrote this page. In a saved folder, such a one may be removed or replaced."""
    if not file.is_file():
        return False
    with file.open("rb") as page:
        return b'<meta name="generator" content="Surefoot">' in page.read(200)


def kind_of(path: Location) -> str | None:
    """What a saved folder holds, or None for any other path."""
    return _manifest(Path(path)).surefoot if is_saved_folder(Path(path)) else None


def folder_hash(path: Location) -> str:
    """Stands for all that a saved folder holds, once `open_folder` has checked it."""
    return _sha256(Path(path, MANIFEST))[:16]


def _is_ours(name: str) -> bool:
    """Whether a file would be read, and so must be in the manifest."""
    if "/" in name:
        return name.startswith(("backbone_config/", "tokenizer/"))
    return name == CONFIG or name.endswith((".parquet", ".safetensors", ".jsonl"))


def _manifest(path: Path) -> Manifest:
    if not (path / MANIFEST).is_file():
        raise SurefootError(f"{path} is not a folder that Surefoot wrote: it has no {MANIFEST}.")
    return _parse(path / MANIFEST, Manifest)


def _parse(file: Path, model: type[S]) -> S:
    try:
        return model.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise SurefootError(f"{file} is damaged: {explain(error)}") from error


def _files(folder: Path) -> list[str]:
    """Every file below the folder, but for its own manifest, its report and a file manager's litter."""
    files = (file for file in folder.rglob("*") if file.is_file())
    files = (file for file in files if not (file == folder / REPORT and is_report(file)))
    names = (f.relative_to(folder).as_posix() for f in files if not f.name.startswith((".DS_Store", "._")))
    return sorted(name for name in names if name != MANIFEST)


def file_digest(file: Path) -> bytes:
    """The SHA-256 of a file of any size."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _sha256(file: Path) -> str:
    return file_digest(file).hex()
