"""Read recordings in any supported format. `docs/recordings.md` describes each."""

from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import is_saved_folder
from surefoot.base.types import Location
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.columns import Columns
from surefoot.episodes.readers.csv_log import is_log, read_log
from surefoot.episodes.readers.dp_zarr import is_zarr, read_zarr
from surefoot.episodes.readers.lerobot import is_lerobot, read_lerobot
from surefoot.episodes.readers.native import read_native

__all__ = ["Columns", "read"]

_FORMATS = (
    (is_saved_folder, read_native),
    (is_lerobot, read_lerobot),
    (is_zarr, read_zarr),
    (is_log, read_log),
)


def read(path: Location, columns: Columns | None = None) -> Episodes:
    """Read the episodes at `path`, whose format is found from what it holds."""
    path = Path(path)
    try:
        if not path.exists():
            raise SurefootError(f"{path} does not exist. Give the path of a recording.")
        for recognises, reader in _FORMATS:
            if recognises(path):
                return reader(path, columns or Columns())
    except OSError as error:
        raise SurefootError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    raise SurefootError(
        f"{path} is in no format that Surefoot reads. Give a folder that Surefoot wrote, a LeRobot dataset "
        "(the folder above meta/info.json), a Diffusion Policy zarr, a .csv or .tsv log, or a folder of logs."
    )
