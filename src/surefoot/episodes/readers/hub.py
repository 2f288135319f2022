"""Hugging Face datasets: fetch the files that a reader needs into the Hub's own cache."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.folders import MANIFEST
from surefoot.base.progress import announce
from surefoot.episodes.readers.columns import listed
from surefoot.episodes.readers.files import Downloads
from surefoot.episodes.readers.lerobot_meta import INFO
from surefoot.episodes.readers.minari import METADATA

_ID = re.compile(
    r"(?P<marked>hf:/*(datasets/)?)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?(/(?P<inner>.+))?"
)
_PARTS = (".csv", ".tsv", ".npz")  # a folder of these is one recording
_FILES = (*_PARTS, ".hdf5", ".h5", ".zip", ".txt")
_FOLDER_MARKS = (INFO, METADATA, MANIFEST, ".zgroup", "zarr.json")
_PATIENCE = 5  # seconds, before a mistyped path is told that it does not exist


@dataclass(frozen=True)
class Address:
    repo: str
    revision: str | None
    inner: str  # a path inside the repository, or nothing

    @classmethod
    def of(cls, path: Path) -> "Address | None":
        """`owner/name`, unless it looks more like a mistyped path; or anything after `hf:`."""
        if not (parts := _ID.fullmatch(path.as_posix())):
            return None
        local = parts["inner"] or Path(path.parts[0]).exists() or path.suffix.lower() in (*_FILES, ".zarr")
        if local and not parts["marked"]:
            return None
        return cls(parts["repo"], parts["revision"], parts["inner"] or "")

    def fetch(self, path: Path) -> tuple[Path, Downloads]:
        """Where the recording now is, and a LeRobot dataset's videos, which wait until they are wanted."""
        files, cached = self._survey(path)
        inner = PurePosixPath(self.inner)
        names = [file.relative_to(inner) for file in map(PurePosixPath, files) if file.is_relative_to(inner)]
        target, patterns = _needed(
            [name.as_posix() for name in names], f"hf:{self.repo}/{self.inner}".rstrip("/")
        )
        if cached:
            return cached / inner / target, {}
        announce(f"Fetching {self.repo} from Hugging Face.")
        inside = PurePosixPath(glob.escape(self.inner))
        root = self._download(self.revision, [str(inside / pattern) for pattern in patterns])
        download = partial(self._download, root.name)  # of the same commit
        videos = (file for file in files if file.endswith(".mp4"))
        return root / inner / target, {root / file: partial(download, [glob.escape(file)]) for file in videos}

    def _survey(self, path: Path) -> tuple[list[str], Path | None]:
        """The repository's files. If the Hub does not answer, those of a cached snapshot, and its folder."""
        try:
            hub = import_extra("huggingface_hub", "hub")
        except SurefootError as error:
            raise SurefootError(f"{path} does not exist. Is it a Hugging Face dataset? {error}") from error
        try:
            listing = hub.HfApi().dataset_info(self.repo, revision=self.revision, timeout=_PATIENCE)
            return [file.rfilename for file in listing.siblings], None
        except Exception as error:  # its HTTP client has changed between versions, and its errors with it
            status = getattr(getattr(error, "response", None), "status_code", None)
        try:
            root = self._download(self.revision, [], local_files_only=True)
        except SurefootError:
            answer = (
                "has no such dataset that you may read (for a private one, run `hf auth login`)"
                if status in (401, 403, 404)
                else "could not be reached to look for a dataset of that name"
            )
            raise SurefootError(f"{path} does not exist, and Hugging Face {answer}.") from None
        return [file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file()], root

    def _download(self, revision: str | None, patterns: Sequence[str], **options: bool) -> Path:
        download = partial(import_extra("huggingface_hub", "hub").snapshot_download, repo_type="dataset")
        try:
            with _quietly():
                return Path(download(self.repo, revision=revision, allow_patterns=patterns, **options))
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise SurefootError(
                f"Cannot download {self.repo} ({cause:.160}). Try again to resume."
            ) from error


def _needed(names: Sequence[str], where: str) -> tuple[str, list[str]]:
    """Among a folder's files, the path of its one recording, and patterns for the files to fetch."""
    if INFO in names:
        tables = "data/*.parquet" if any(name.startswith("data/") for name in names) else "*.parquet"
        return ".", ["meta/*", tables]
    if any(mark in names for mark in _FOLDER_MARKS):
        return ".", ["*"]
    if names == ["."]:
        return ".", ["."]
    files = [name for name in names if name.lower().endswith(_FILES[:-1])]
    folders = [
        name.removesuffix(f"/{mark}") for name in names for mark in _FOLDER_MARKS if name.endswith(f"/{mark}")
    ]
    folders = [folder for folder in folders if not any(folder.startswith(f"{other}/") for other in folders)]
    are_parts = all("/" not in name and name.lower().endswith(_PARTS) for name in files)
    if are_parts and len(files) > 1 and not folders:
        return ".", [glob.escape(name) for name in files]
    if len(found := [*folders, *files]) == 1:
        return found[0], [f"{glob.escape(found[0])}*"]
    if not found:
        raise SurefootError(f"{where} holds no recording that Surefoot reads. Check the path on the Hub.")
    raise SurefootError(
        f"{where} holds several recordings: {listed(found)}. Name one, as in {where}/{found[0]}."
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the Hub's progress bars, which would fight with ours."""
    utils = import_extra("huggingface_hub.utils", "hub")
    shown = not utils.are_progress_bars_disabled()
    utils.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            utils.enable_progress_bars()
