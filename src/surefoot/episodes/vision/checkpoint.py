"""An encoder's files, in a folder or in the Hugging Face cache, and a hash that stands for them."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.folders import file_digest
from surefoot.base.types import Settings

_CONFIG, _PREPROCESSOR, _WEIGHTS = "config.json", "preprocessor_config.json", "*.safetensors"
ADVICE = (
    "Give --camera-encoder a DINOv2, ViT or ResNet with safetensors weights: a Hugging Face id or a folder."
)


class Colours(Settings, extra="ignore"):
    """How the encoder wants its pixels scaled. The default is ImageNet's."""

    image_mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    image_std: tuple[float, float, float] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    colours: Colours
    checksum: str


def encoder_name(encoder: str) -> str:
    """A Hub id as it is, and a folder by its full path, so that an agent finds it from anywhere."""
    return str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder


@cache
def open_checkpoint(name: str) -> Checkpoint:
    try:
        folder = Path(name) if Path(name).is_dir() else _fetch(name)
        if not _is_whole(folder):
            raise ValueError(f"it lacks {_CONFIG} or safetensors weights")
        file = folder / _PREPROCESSOR
        colours = Colours.model_validate_json(file.read_bytes()) if file.exists() else Colours()
        digest = hashlib.sha256(colours.model_dump_json().encode())
        for file in (folder / _CONFIG, *sorted(folder.glob(_WEIGHTS))):
            digest.update(file_digest(file))
    except SurefootError:
        raise
    except (OSError, ValueError) as error:
        raise cannot_open(name, error) from error
    return Checkpoint(name, folder, colours, digest.hexdigest()[:16])


def cannot_open(name: str, error: Exception) -> SurefootError:
    cause = str(error).strip().partition("\n")[0]
    return SurefootError(f"Cannot use the encoder {name} ({cause:.160}). {ADVICE}")


def _fetch(name: str) -> Path:
    """A copy in the cache comes first: a robot may be offline, and its encoder must not change."""
    if Path(name).is_absolute():
        raise FileNotFoundError("there is no such folder")
    hub = import_extra("huggingface_hub", "cameras")
    snapshot = partial(hub.snapshot_download, name, allow_patterns=[_CONFIG, _PREPROCESSOR, _WEIGHTS + "*"])
    with suppress(OSError):
        if _is_whole(folder := Path(snapshot(local_files_only=True))):
            return folder
    return Path(snapshot())


def _is_whole(folder: Path) -> bool:
    return (folder / _CONFIG).is_file() and any(folder.glob(_WEIGHTS))
