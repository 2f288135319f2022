"""robomimic's HDF5 files: a group `data/demo_<i>` for each episode."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from surefoot.base.errors import SurefootError
from surefoot.base.limits import Allowance
from surefoot.base.types import Settings
from surefoot.episodes.readers.columns import Columns, by_number, listed, matching
from surefoot.episodes.readers.hdf5 import arrays_in, check_hdf5, open_hdf5
from surefoot.episodes.readers.interventions import intervention_columns
from surefoot.episodes.readers.recording import Recording
from surefoot.episodes.readers.tracks import Archive, Track, gather, keys_of

SUFFIXES = (".hdf5", ".h5")
_ROBOT = ("robot*_eef_pos", "robot*_eef_quat", "robot*_gripper_qpos")  # robomimic's own choice, with `object`
_LABELS = ("success", "outcome")  # may be attributes of a demo


class _Simulator(Settings, extra="ignore"):
    control_freq: PositiveFloat | None = None


class _Arguments(Settings, extra="ignore"):
    env_kwargs: _Simulator = Field(default_factory=_Simulator)


def is_robomimic(path: Path) -> bool:
    file, _ = _file_and_mask(path)
    return file.suffix.lower() in SUFFIXES and file.is_file()


def read_robomimic(path: Path, columns: Columns) -> Recording:
    """`path` is the file, or `file/mask/<name>` for only the demos of that mask."""
    columns.refuse(path, "each demo is an episode", "episode")
    file, mask = _file_and_mask(path)
    allowance = Allowance(file)
    check_hdf5(file, columns.follow_links)
    with open_hdf5(file) as opened:
        names = _demos(opened, mask, file, allowance)
        masks = list(opened.get("mask", ()))
        demos = [opened["data"][name] for name in names]
        places = _places(demos[0])
        kinds = {key: track.kind for key, track in _tracks(demos[0], places, file).items()}
        known = set(places.values())
        places |= {place: place for demo in demos for place in _takeovers(demo) if place not in known}
        sparse = all(
            "rewards" in demo and np.isin(_whole(demo["rewards"], allowance), (0, 1)).all() for demo in demos
        )
        arguments = _Arguments.model_validate(json.loads(opened["data"].attrs.get("env_args", "{}")))
    observed = [key for key, place in places.items() if place.startswith("obs/")]
    if not observed and not columns.observation:
        raise SurefootError(
            f"{file} is raw: its demos have no obs group. Extract one with robomimic's "
            "dataset_states_to_obs.py, or observe the simulator itself with --observation-column states."
        )
    robot = [key for pattern in _ROBOT for key in matching(pattern, keys_of(kinds, "vector"))]
    archive = Archive(
        "robomimic HDF5",
        path,
        names,
        kinds,
        partial(_visit, file, places),
        observation=[*robot, "object"] if robot else observed,
        action=["actions"],
        success=(*_LABELS, "rewards") if sparse else _LABELS,  # `dones` may mean only that a demo ended
        scene="object",
        later=places,
    )
    recording = gather(archive, columns)
    notes = [f"Masks: {listed(masks)}. {file}/mask/{masks[0]} reads one."] if masks and not mask else []
    return replace(recording, notes=[*recording.notes, *notes], fps=arguments.env_kwargs.control_freq)


def _file_and_mask(path: Path) -> tuple[Path, str | None]:
    masked = path.parent.name == "mask" and not path.parent.is_dir()
    return (path.parent.parent, path.name) if masked else (path, None)


def _demos(opened: Any, mask: str | None, file: Path, allowance: Allowance) -> list[str]:
    data = opened.get("data")
    names = [name for name in data if hasattr(data[name], "items")] if hasattr(data, "items") else []
    if not names:
        raise SurefootError(
            f"{file} has no groups like data/demo_0, only {listed(list(opened))}. Of HDF5 files, Surefoot "
            "reads robomimic's, and Minari's when given the dataset's folder."
        )
    if mask is None:
        return by_number(sorted(names))
    if mask not in (masks := opened.get("mask", {})):
        raise SurefootError(f"{file} has no mask {mask!r}. It has: {listed(list(masks))}.")
    chosen = {name.decode() for name in _whole(masks[mask], allowance)}
    if missing := sorted(chosen.difference(names)):
        raise SurefootError(f"{file}: the mask {mask} lists {listed(missing)}, which data/ lacks. Remake it.")
    return by_number(sorted(chosen))


def _whole(dataset: Any, allowance: Allowance) -> Any:
    allowance.spend(dataset.nbytes, steps=dataset.size)
    return dataset[()]


def _places(demo: Any) -> dict[str, str]:
    """Where each feature is in a demo. Observations go by their own names, as in robomimic's configs."""
    places = [place for place in arrays_in(demo) if not place.startswith(("next_obs/", "initial_state/"))]
    places += [name for name in _LABELS if name in demo.attrs]
    return {place if (bare := place.removeprefix("obs/")) in places else bare: place for place in places}


def _takeovers(demo: Any) -> list[str]:
    """Where a demo marks interventions, as an array or as an attribute."""
    found = list(demo.attrs)
    demo.visit(found.append)
    return [place for place in intervention_columns(found) if not place.startswith("next_obs/")]


def _visit(
    file: Path, places: Mapping[str, str], names: Sequence[str], keys: Collection[str]
) -> Iterator[dict[str, Track]]:
    with open_hdf5(file) as opened:
        for name in names:
            yield _tracks(opened["data"][name], {key: places[key] for key in keys}, file)


def _tracks(demo: Any, places: Mapping[str, str], file: Path) -> dict[str, Track]:
    steps = len(demo["actions"]) if "actions" in demo else int(demo.attrs.get("num_samples", 0))
    if (claimed := demo.attrs.get("num_samples", steps)) != steps:
        raise SurefootError(
            f"{file}: {demo.name} has {steps} actions, but num_samples is {claimed}. Restore the file."
        )
    return {
        key: Track.whole(demo[place] if place in demo else np.asarray(demo.attrs[place]), steps)
        for key, place in places.items()
        if place in demo or place in demo.attrs
    }
