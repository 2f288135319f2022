"""Saved folders: written whole or not at all, versioned, and checked against their hashes."""

import errno
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import Field, PositiveInt, ValidationError

from surefoot.base.claims import claim, empty, held
from surefoot.base.errors import NoRoomError, SurefootError, explain
from surefoot.base.limits import LIST_BYTES, check_size, read_text
from surefoot.base.overlaps import real
from surefoot.base.types import Location, Settings

Kind = Literal[
    "episodes", "journal", "agent", "critic", "demo", "questions", "game model", "game agent", "plan", "step",
    "unfinished run", "checkpoint",
]  # fmt: skip
_CHANGED = {"episodes": 2, "agent": 2, "critic": 2, "game model": 2, "plan": 2}
VERSIONS: dict[str, int] = dict.fromkeys(get_args(Kind), 1) | _CHANGED
MANIFEST = "manifest.json"
CONFIG = "config.json"
REPORT = "report.html"
REPORT_DRAFT = f".{REPORT}.unfinished-"  # what a kill may leave of one
WROTE = "wrote-"  # and a hash: in a run's progress, marks its output as its own

_RECORDINGS = ("episodes", "journal", "questions")  # of any size, and linked to from the Hub's cache
_ALIKE = {"game agent": "agent", "game model": "critic"}
_LARGEST_WEIGHTS = 2**36  # bytes
_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))

S = TypeVar("S", bound=Settings)


class _Label(Settings, extra="ignore"):
    """The part of a manifest that no version will change."""

    surefoot: str  # the kind of folder
    version: PositiveInt


class Manifest(_Label):
    files: dict[Annotated[str, Field(pattern=r"^[^\x00]{1,255}$")], str]  # relative path -> SHA-256


def check_output(path: Location, overwrite: bool) -> None:
    """Refuse an output that could not be written, so that long work can fail before it starts."""
    path = Path(path)
    parent = next(folder for folder in path.resolve().parents or [path] if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise SurefootError(f"Cannot write {path}: {parent} is not a writable folder.")
    if not path.exists():
        require_no_part(path)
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


def require_like(path: Location, kind: Kind) -> None:
    """A saved folder is replaced only by its like: never recordings by an agent, say."""
    if (found := kind_of(path)) and _ALIKE.get(found, found) != _ALIKE.get(kind, kind):
        raise SurefootError(
            f"{path} already exists and holds a saved {found!r}, which {kind!r} never replaces, even with "
            "--overwrite. Choose another name, or remove it yourself."
        )


def require_no_part(path: Path) -> None:
    """Refuse a name that the saved folder above it would take for one of its own files."""
    final = path.resolve()
    for folder in final.parents[:2]:
        name = final.relative_to(folder).as_posix()
        if (name == MANIFEST or _is_ours(name) or _is_ours(f"{name}/")) and is_saved_folder(folder):
            raise SurefootError(f"{path} would spoil the saved folder {folder}. Write it somewhere else.")


def is_listed(folder: Path, path: Path) -> bool:
    """Whether a path in a saved folder is one of its files, or holds one."""
    return any((folder / name).is_relative_to(path) for name in _manifest(folder).files)


@contextmanager
def new_folder(
    path: Location, kind: Kind, config: Settings | Callable[[], Settings], overwrite: bool = False
) -> Iterator[Path]:
    """Yield a draft folder to fill. It takes the name `path` only once it is whole and on disk.

    A `config` that is a function is called once the folder is filled.
    """
    require_like(path, kind)
    check_output(path, overwrite)
    final = Path(path).resolve()
    scratch = final.with_name(f".{final.name}.unfinished")
    draft, replaced = scratch / "new", scratch / "old"

    def tidy() -> None:
        """After this write, and after one that was killed."""
        if draft.exists() and replaced.exists() and not final.exists():
            replaced.rename(final)
        empty(scratch)

    with _room_for(path), claim(scratch, Path(path)):
        try:
            tidy()
            draft.mkdir()
            yield draft
            _seal(draft, kind, config() if callable(config) else config)
            require_like(path, kind)  # another run may have taken the name meanwhile
            check_output(path, overwrite)
            if (progress := Path(f"{final}.unfinished")) in held:
                (progress / f"{WROTE}{folder_hash(draft)}").touch()
            if final.exists():
                final.rename(replaced)
            draft.rename(final)
            flush(final.parent)
        finally:
            tidy()


@contextmanager
def _room_for(path: Location) -> Iterator[None]:
    """Each library has its own exception for a full disk, but all quote the system's words."""
    try:
        yield
    except Exception as error:
        if isinstance(error, SurefootError) or not (why := [w for w in _NO_ROOM if w in str(error)]):
            raise
        raise NoRoomError(f"Cannot write {path}: {why[0]}. Make room, and try again.") from error


def _seal(draft: Path, kind: Kind, settings: Settings) -> None:
    (draft / CONFIG).write_text(settings.model_dump_json(indent=1), encoding="utf-8")
    hashes = {name: _sha256(draft / name) for name in _files(draft)}
    manifest = Manifest(surefoot=kind, version=VERSIONS[kind], files=hashes)
    (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
    for name in [*hashes, MANIFEST, "."]:
        flush(draft / name)


def flush(path: Path) -> None:
    """Put a file, or a folder's list of names, on the disk."""
    if path.is_file() or sys.platform != "win32":
        handle = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def open_folder(path: Location, kind: Kind, config: type[S]) -> S:
    """Check a saved folder's kind, version and hashes, and return its settings."""
    path = Path(path)
    if not path.exists():
        stopped = Path(f"{path}.unfinished").exists() * " The run that writes it has not finished."
        raise SurefootError(f"{path} does not exist.{stopped}")
    manifest = _manifest(path)
    if manifest.surefoot != kind:
        raise SurefootError(f"{path} holds a saved {manifest.surefoot!r}, where {kind!r} is needed.")
    present = set(_files(path))
    for name in sorted({*manifest.files, *filter(_is_ours, present)}):
        if kind not in _RECORDINGS:
            _require_plain(path, name)
        if name not in present:
            raise SurefootError(f"{path / name} is missing. Restore it from a copy.")
        if _sha256(path / name) != manifest.files.get(name):
            raise SurefootError(
                f"{path / name} does not match {MANIFEST}: it is damaged or altered. Restore it from a copy."
            )
    return _parse(path / CONFIG, config)


def _require_plain(folder: Path, name: str) -> None:
    file = real(folder / name)
    if not file.is_relative_to(folder.resolve()):
        raise SurefootError(
            f"{folder / name} leads out of its folder, so it is not read. If you trust it, copy the folder "
            "with its links followed (cp -rL)."
        )
    if file.is_file():
        check_size(folder / name, file.stat().st_size, _LARGEST_WEIGHTS)


def is_saved_folder(path: Path) -> bool:
    return (path / MANIFEST).is_file() and b'"surefoot"' in _head(path / MANIFEST, LIST_BYTES)


def _head(file: Path, size: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(min(size, file.stat().st_size))


def is_report(file: Path) -> bool:
    """Whether Surefoot wrote this page. In a saved folder, such a one may be removed or replaced."""
    return file.is_file() and b'<meta name="generator" content="Surefoot">' in _head(file, 200)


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
    label = _parse(path / MANIFEST, _Label)
    if label.version > (known := VERSIONS.get(label.surefoot, 1)):
        raise SurefootError(
            f"{path} has format version {label.version}, and this Surefoot reads up to {known}. "
            "Upgrade Surefoot."
        )
    return _parse(path / MANIFEST, Manifest)


def _parse(file: Path, model: type[S]) -> S:
    try:
        return model.model_validate_json(read_text(file, LIST_BYTES))
    except ValidationError as error:
        raise SurefootError(f"{file} is damaged: {explain(error)}") from error


def _files(folder: Path) -> list[str]:
    """Every file below the folder, but for its own manifest, its report and a file manager's litter."""
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    files = (file for file in files if file.is_file() and not (file == folder / REPORT and is_report(file)))
    names = (f.relative_to(folder).as_posix() for f in files if not f.name.startswith((".DS_Store", "._")))
    return sorted(name for name in names if name != MANIFEST and not name.startswith(REPORT_DRAFT))


def file_digest(file: Path) -> bytes:
    """The SHA-256 of a file of any size."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _sha256(file: Path) -> str:
    return file_digest(file).hex()
