"""What a LeRobot checkpoint, and the run that trained it, tell of the training data."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError, import_extra, lerobot
from surefoot.base.limits import read_text
from surefoot.base.types import Settings
from surefoot.episodes.readers.lerobot_meta import INFO, Info, read_info
from surefoot.policies.wrapped.source import Recorded

_STATISTICS = ("min", "max", "mean", "std", "q01", "q99")


class _Dataset(Settings, extra="ignore"):
    repo_id: str
    root: str | None = None
    revision: str | None = None


class _Run(Settings, extra="ignore"):
    dataset: _Dataset


def recorded(
    folder: Path, features: Mapping[str, tuple[int, Mapping[str, Any]]], action_names: Sequence[str]
) -> Recorded:
    """`features` has the size and the saved statistics of each, which a model may have padded."""
    sizes = {name: size for name, (size, _) in features.items()}
    statistics = {
        name: {
            kind: np.array(saved[kind], np.float32).ravel()[:size]
            for kind in _STATISTICS
            if kind in saved and np.ndim(saved[kind]) < 2 and np.size(saved[kind]) >= size
        }
        for name, (size, saved) in features.items()
    }
    info = next((info for info in _datasets(folder) if _has(info, sizes)), None)
    labels = {name: info.features[name].labels for name in sizes} if info else {}
    labels |= {"action": list(action_names)} if action_names else {}
    names = {name: tuple(own) for name, own in labels.items() if len(set(own)) == len(own) == sizes[name]}
    return Recorded(statistics, names, info.fps if info else None)


def _has(info: Info, sizes: Mapping[str, int]) -> bool:
    """Another dataset may since have taken the place of the one that trained the policy."""
    return all(
        name in info.features and len(info.features[name].labels) in (0, 1, size)
        for name, size in sizes.items()
    )


def _datasets(folder: Path) -> Iterator[Info]:
    """The descriptions on this disk of the dataset that the run names. Nothing is downloaded."""
    with suppress(OSError, SurefootError, ValueError):
        for root in _roots(_Run.model_validate_json(read_text(folder / "train_config.json")).dataset, folder):
            if (root / INFO).is_file():
                yield read_info(root)


def _roots(dataset: _Dataset, folder: Path) -> Iterator[Path]:
    if dataset.root:  # if relative, to where the run was started, which is usually above its output
        yield from (start / dataset.root for start in (*folder.parents, Path.cwd()))
    constants, hub = lerobot("utils.constants"), import_extra("huggingface_hub", "lerobot")
    yield constants.HF_LEROBOT_HOME / dataset.repo_id
    for revision in dataset.revision or "v3.0", "main":
        cached = hub.try_to_load_from_cache(
            dataset.repo_id, INFO, constants.HF_LEROBOT_HUB_CACHE, revision, repo_type="dataset"
        )
        if isinstance(cached, str):
            yield Path(cached).parents[1]
