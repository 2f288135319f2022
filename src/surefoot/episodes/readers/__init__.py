"""Read recordings in any supported format. `docs/recordings.md` describes each."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import is_saved_folder
from surefoot.base.types import Location
from surefoot.episodes.journal import is_part
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.columns import Columns
from surefoot.episodes.readers.csv_log import log_files, read_log
from surefoot.episodes.readers.dp_zarr import is_zarr, read_zarr
from surefoot.episodes.readers.files import Downloads, require_inside
from surefoot.episodes.readers.hub import Address
from surefoot.episodes.readers.lerobot import is_lerobot, read_lerobot
from surefoot.episodes.readers.minari import is_minari, minari_home, read_minari
from surefoot.episodes.readers.native import read_native
from surefoot.episodes.readers.npz import npz_files, read_npz
from surefoot.episodes.readers.recording import assemble
from surefoot.episodes.readers.robomimic import is_robomimic, read_robomimic

__all__ = ["Columns", "read"]


def read(path: Location, columns: Columns | None = None, *, embed: bool = True) -> Episodes:
    """Read the episodes at a path, whose format is found from what it holds; or of a Minari or Hub id.

    With `embed` off, only cameras that `columns` names are embedded, so an observation may have no numbers.
    """
    if not isinstance(path, str | PathLike):
        raise SurefootError(
            f"A {type(path).__name__} is no recording. Give a path, or Episodes(episodes, schema)."
        )
    path, reading = Path(path), partial(_read, columns=columns or Columns(), embed=embed)
    try:
        if path.exists() or is_part(path) or is_robomimic(path):
            return reading(path, {})
        if is_minari(minari_home() / path):
            return reading(minari_home() / path, {})
        if address := Address.of(path):
            return replace(reading(*address.fetch(path)), source=path.as_posix())
    except OSError as error:
        raise SurefootError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise SurefootError(f"{path} does not fit in memory. If it is not damaged, split it up.") from error
    raise SurefootError(f"{path} does not exist. Give the path of a recording.")


def _read(path: Path, downloads: Downloads, columns: Columns, embed: bool) -> Episodes:
    folder = path.parent if is_part(path) else path

    def require_own(entries: Iterable[Path]) -> None:
        if folder.is_dir() and not columns.follow_links:
            require_inside(folder, entries)

    if is_saved_folder(path) or is_part(path):
        require_own(_everything(folder))
        return read_native(path, columns)
    for recognises, reader, entries in (
        (is_robomimic, read_robomimic, _everything),
        (is_lerobot, partial(read_lerobot, downloads=downloads), _everything),
        (is_minari, read_minari, _everything),
        (is_zarr, read_zarr, _everything),
        (npz_files, read_npz, npz_files),  # these two may share their folder with anything
        (log_files, read_log, log_files),
    ):
        if recognises(path):
            require_own(entries(path))
            return assemble(reader(path, columns), columns, embed)
    raise SurefootError(
        f"{path} is in no format that Surefoot reads. Give a folder that Surefoot wrote, a LeRobot dataset "
        "(the folder above meta/info.json), a Minari dataset, a Diffusion Policy zarr, a robomimic .hdf5 "
        "file, or an .npz, .csv or .tsv file or a folder of them."
    )


def _everything(folder: Path) -> Iterable[Path]:
    return folder.rglob("*")
