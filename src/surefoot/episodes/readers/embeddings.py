"""A camera's embeddings, made a few frames at a time and kept on disk, one file for each episode."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from surefoot.base.errors import SurefootError
from surefoot.base.files import new_file
from surefoot.base.progress import announce, bar
from surefoot.base.types import Array
from surefoot.episodes.cameras import Camera
from surefoot.episodes.readers.footage import Footage
from surefoot.episodes.vision import embed

_BATCH = 16
_VERSION = 1  # in each file's name, so that releases which embed or store differently share no file


def cache_folder() -> Path:
    return Path(os.environ.get("SUREFOOT_CACHE") or user_cache_path("surefoot")) / "embeddings"


def embed_episodes(
    camera: Camera, footage: Footage, lengths: Mapping[str, int], device: str
) -> dict[str, Array]:
    """Each episode's (T, size) embeddings. An interrupted run loses at most one episode's work."""
    embeddings, announced = {}, False
    with bar(f"Embedding {camera.name}", sum(lengths.values())) as advance:
        for episode, length in lengths.items():
            file = _cache_file(camera, footage.content(episode))
            if (found := _recall(file, (length, camera.size))) is not None:
                advance(length)
            else:
                if not announced:
                    announce(f"Embedding {camera.name}, once, into {file.parent}. --camera none skips it.")
                    announced = True
                found = _embed_stream(camera, footage.frames(episode), device, advance)
                _keep(file, found)
            embeddings[episode] = found
    return embeddings


def _embed_stream(
    camera: Camera, frames: Iterator[Array], device: str, advance: Callable[[int], None]
) -> Array:
    parts = []
    while batch := list(islice(frames, _BATCH)):
        if len({frame.shape for frame in batch}) > 1:
            raise SurefootError(
                f"The frames of {camera.name} change size within an episode. Record it again."
            )
        parts.append(embed(camera, np.stack(batch), device))
        advance(len(batch))
    return np.concatenate(parts)


def _cache_file(camera: Camera, content: Iterable[bytes]) -> Path:
    """Named by what was filmed and how it is embedded, and so by no path or name."""
    digest = hashlib.sha256(camera.model_dump_json(exclude={"name", "encoder"}).encode())
    for piece in content:
        digest.update(piece)
    return cache_folder() / f"v{_VERSION}-{digest.hexdigest()[:32]}.safetensors"


def _recall(file: Path, shape: tuple[int, int]) -> Array | None:
    try:
        found = load_file(file)["embeddings"]
    except (OSError, SafetensorError, KeyError):
        return None
    return found if found.shape == shape else None


def _keep(file: Path, embeddings: Array) -> None:
    try:
        with new_file(file, overwrite=True) as draft:
            draft.write_bytes(save({"embeddings": embeddings}))
    except (OSError, SurefootError) as error:
        raise SurefootError(
            f"Cannot keep embeddings in {file.parent}. Choose a folder that has room, with SUREFOOT_CACHE."
        ) from error
