"""Read recordings in any supported format. `docs/recordings.md` describes each."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import is_saved_folder
from surefoot.base.types import Location
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.amending import amend
from surefoot.episodes.readers.columns import Columns
from surefoot.episodes.readers.csv_log import is_log, read_log
from surefoot.episodes.readers.dp_zarr import is_zarr, read_zarr
from surefoot.episodes.readers.files import Downloads
from surefoot.episodes.readers.hub import Address
from surefoot.episodes.readers.lerobot import is_lerobot, read_lerobot
from surefoot.episodes.readers.minari import is_minari, minari_home, read_minari
from surefoot.episodes.readers.native import read_native
from surefoot.episodes.readers.npz import is_npz, read_npz
from surefoot.episodes.readers.recording import assemble
from surefoot.episodes.readers.robomimic import is_robomimic, read_robomimic

__all__ = ["Columns", "read"]


def read(path: Location, columns: Columns | None = None) -> Episodes:
    """Read the episodes at a path, whose format is found from what it holds; or of a Minari or Hub id."""
    path, columns = Path(path), columns or Columns()
    try:
        if path.exists() or is_robomimic(path):
            return _read(path, columns, {})
        if is_minari(minari_home() / path):
            return _read(minari_home() / path, columns, {})
        if address := Address.of(path):
            fetched, downloads = address.fetch(path)
            return replace(_read(fetched, columns, downloads), source=path.as_posix())
    except OSError as error:
        raise SurefootError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    raise SurefootError(f"{path} does not exist. Give the path of a recording.")


def _read(path: Path, columns: Columns, downloads: Downloads) -> Episodes:
    if is_saved_folder(path):
        return amend(read_native(path, columns), columns)
    for recognises, reader in (
        (is_robomimic, read_robomimic),
        (is_lerobot, partial(read_lerobot, downloads=downloads)),
        (is_minari, read_minari),
        (is_zarr, read_zarr),
        (is_npz, read_npz),
        (is_log, read_log),
    ):
        if recognises(path):
            return assemble(reader(path, columns), columns)
    raise SurefootError(
        f"{path} is in no format that Surefoot reads. Give a folder that Surefoot wrote, a LeRobot dataset "
        "(the folder above meta/info.json), a Minari dataset, a Diffusion Policy zarr, a robomimic .hdf5 "
        "file, or an .npz, .csv or .tsv file or a folder of them."
    )
