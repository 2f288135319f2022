"""Minari datasets: what `metadata.json` says of their spaces, and how their episodes ended."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, Json

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.limits import LIST_BYTES, read_text
from surefoot.base.types import Settings
from surefoot.episodes.model import Outcome
from surefoot.episodes.readers.columns import Columns
from surefoot.episodes.readers.minari_tracks import Store
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.tracks import Archive, gather

METADATA = "data/metadata.json"
_METADATA_BYTES = LIST_BYTES  # its spaces list the bounds of every pixel
_SUCCESS = ("infos.is_success", "infos.success", "infos.outcome")

Space = Mapping[str, Any]


class _EnvSpec(Settings, extra="ignore"):
    """All else in it, such as the entry point to import, is never looked at."""

    max_episode_steps: int | None = Field(None, gt=0, lt=2**63)


class _Metadata(Settings, extra="ignore"):
    data_format: Literal["hdf5", "arrow", "parquet"] = "hdf5"
    total_episodes: int
    jpeg_encoding: bool = True
    observation_space: str = "{}"  # JSON, but with Infinity in it
    action_space: str = "{}"
    env_spec: Json[_EnvSpec] | None = None


def minari_home() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari/datasets")


def is_minari(path: Path) -> bool:
    file = _folder(path) / "metadata.json"
    return file.is_file() and (
        (file.parent / "main_data.hdf5").exists() or '"data_format"' in read_text(file, _METADATA_BYTES)
    )


def read_minari(path: Path, columns: Columns) -> Recording:
    columns.refuse(path, "Minari keeps its episodes apart", "episode")
    file = _folder(path) / "metadata.json"
    with decoding(file):
        meta = _Metadata.model_validate_json(read_text(file, _METADATA_BYTES))
        observed = dict(_leaves("observations", json.loads(meta.observation_space)))
        acted = dict(_leaves("actions", json.loads(meta.action_space)))
        boxes = {key: space for key, space in (observed | acted).items() if space["type"] == "Box"}
        shapes = {key: tuple(box["shape"]) for key, box in boxes.items()}
        encoded = [key for key, box in boxes.items() if meta.jpeg_encoding and _is_jpeg(box)]
        limits = None if columns.action or acted.keys() - boxes else _limits(list(acted.values()))
    if not columns.action and (discrete := [key for key in acted if key not in boxes]):
        raise SurefootError(
            f"{path}: {discrete[0]} is {acted[discrete[0]]['type']}, but chunks are made of continuous "
            "actions. Use a dataset with a Box of actions, or name that part with --action-column."
        )
    store = Store(file.parent, meta.data_format, shapes, encoded)
    names = store.names(columns.follow_links)
    if len(names) < max(meta.total_episodes, 1):
        raise SurefootError(
            f"{path} holds {len(names)} episodes, and its metadata.json counts {meta.total_episodes}. "
            "Download or record it again."
        )
    [kinds] = ({key: track.kind for key, track in tracks.items()} for tracks in store.visit(names[:1], None))
    archive = Archive(
        f"Minari {meta.data_format}",
        path,
        names,
        kinds,
        store.visit,
        observation=list(observed) or [key for key in kinds if key.startswith("observations")],
        action=list(acted) or [key for key in kinds if key.startswith("actions")],
        success=_SUCCESS,
        scene="observations.environment_state",
        later=store.keys(names),
    )
    recording = replace(
        gather(archive, columns),
        action_limits=limits,
        deadline=meta.env_spec.max_episode_steps if meta.env_spec else None,
    )
    if limits and len(limits) != len(recording.rows.action_names):
        raise SurefootError(f"{file}: the action space does not fit the actions. Restore it from a copy.")
    with decoding(path):
        return _with_truncations(recording, store) if Outcome.FAILURE in recording.outcomes else recording


def _folder(path: Path) -> Path:
    return path / "data" if (path / METADATA).exists() else path


def _leaves(key: str, space: Space) -> Iterator[tuple[str, Space]]:
    if "subspaces" in space:
        parts = space["subspaces"]
        for name, part in parts.items() if space["type"] == "Dict" else enumerate(parts):
            yield from _leaves(f"{key}.{name}", part)
    elif space:
        yield key, space


def _is_jpeg(box: Space) -> bool:
    """Minari's own rule."""
    shape = box["shape"]
    pictured = len(shape) >= 2 and shape[2:] in ([], [3]) and min(shape[:2]) >= 32
    return pictured and box["dtype"] == "uint8" and np.max(box["low"]) == 0 and np.min(box["high"]) == 255


def _limits(boxes: Sequence[Space]) -> tuple[tuple[float, float], ...] | None:
    pairs = [pair for box in boxes for pair in zip(np.ravel(box["low"]), np.ravel(box["high"]), strict=True)]
    return tuple(pairs) if pairs and np.isfinite(pairs).all() else None


def _with_truncations(recording: Recording, store: Store) -> Recording:
    """Minari marks both a missed deadline and an interruption as truncated. The length tells them apart."""
    lengths = [len(group) for group in recording.rows.groups]
    limit = recording.deadline or max(lengths)
    outcomes = []
    endings = store.visit(recording.rows.names, ("terminations", "truncations"))
    for outcome, length, flags in zip(recording.outcomes, lengths, endings, strict=True):
        truncated, terminated = (
            flags[key].values[length - 1].item() for key in ("truncations", "terminations")
        )
        if outcome is Outcome.FAILURE and truncated and not terminated:
            outcome = Outcome.TIMEOUT if length >= limit else Outcome.ABORT
        outcomes.append(outcome)
    verdict = f"{recording.verdict} Otherwise, truncation is a timeout at {limit} steps, and an abort sooner."
    return replace(recording, outcomes=outcomes, verdict=verdict)
