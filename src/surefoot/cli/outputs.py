"""What a command may write: never over one of its inputs, and never into what one of them is read from."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from surefoot.base.errors import SurefootError
from surefoot.base.folders import Kind, check_output, is_listed, kind_of, require_like
from surefoot.base.overlaps import real, require_apart

OUTPUTS = ("out", "output_dir", "report", "video")  # every other path is an input
_WRITES: dict[str, Kind] = {
    "demo": "demo",
    "record": "episodes",
    "rollout": "episodes",
    "fit": "agent",
    "wrap": "agent",
    "attach": "agent",
    "improve": "agent",
    "train": "critic",
    "questions": "questions",
}
_MODELS = ("source", "camera_encoder", "backbone")  # a folder, or else an id
_DATASET_MARKS = ("meta/info.json", "meta/episode_ends", "data/metadata.json")
_DATASET_FOLDERS = ("data", "meta", "videos", "images")
_LOGS = (".csv", ".tsv", ".npz")


def check_outputs(command: str, values: Mapping[str, Any]) -> None:
    """Refuse, before any work, an output among a command's flags that would cost something else."""
    outputs = [values[name] for name in OUTPUTS if values.get(name)]
    for one, other in combinations(outputs, 2):
        if real(one) == real(other):
            raise SurefootError(f"{one} is named for two outputs. Give each its own name.")
    for source in _inputs(values) if outputs else ():
        for output in outputs:
            require_apart(output, source)
            if _spoils(real(output), real(source)):
                raise SurefootError(
                    f"{output} would be part of the input {source}, and spoil it. Write it somewhere else."
                )
    if command in _WRITES and (folder := output_of(values)):
        require_like(folder, _WRITES[command])


def check_free(command: str, values: Mapping[str, Any]) -> None:
    """Refuse an output that could not be written, before the work starts."""
    if command in _WRITES and (folder := output_of(values)):
        check_output(folder, values["overwrite"])
    if report := values.get("report"):
        from surefoot.reports.page import check_page

        check_page(report, values["overwrite"])
    if video := values.get("video"):
        from surefoot.reports.video import check_video

        check_video(video, values["overwrite"])


def output_of(values: Mapping[str, Any]) -> Path | None:
    return None if values.get("validate_only") else values.get("out") or values.get("output_dir")


def _inputs(values: Mapping[str, Any]) -> Iterator[Path]:
    paths = [value for name, value in values.items() if isinstance(value, Path) and name not in OUTPUTS]
    paths += [Path(text) for text in _named(values) if text and "\0" not in text and len(text) < 255]
    for path in paths:
        stored = next((place for place in (path, *path.parents) if place.exists()), path)
        # The part of a journal and the mask of an HDF5 file have paths that are not on the disk.
        if stored == path or stored.is_file() or kind_of(stored) == "journal":
            yield stored
            if values.get("follow_links"):
                yield from (entry for entry in stored.rglob("*") if entry.is_symlink())
    if journal := values.get("journal"):  # which the command may be about to start
        yield journal


def _named(values: Mapping[str, Any]) -> Iterator[str]:
    """What may be a path, in the flags that take other things too."""
    yield from (pair.partition("=")[2] for pair in values.get("baseline") or ())
    models = (Path(values[name], "config.json") for name in _MODELS if values.get(name))
    yield from (str(file.parent) for file in models if file.is_file() and not kind_of(file.parent))
    arguments = (pair.partition("=")[2].strip(" '\"") for pair in values.get("env_arg") or ())
    yield from (text for text in arguments if Path(text).suffix or "/" in text)
    if (preset := values.get("preset")) and Path(preset).is_file():
        yield preset
    for name in ("source", "env"):
        if module := (values.get(name) or "").rpartition(":")[0]:
            yield module if module.endswith(".py") else f"{module.replace('.', '/')}.py"


def _spoils(output: Path, source: Path) -> bool:
    """Whether an output inside an input's folder would replace some of it, or be read with it."""
    if not output.is_relative_to(source) or output == source:
        return False
    first, *deeper = output.relative_to(source).parts
    if kind := kind_of(source):
        return is_listed(source, output) or (kind == "journal" and first.startswith(("episodes-", "part-")))
    if kind_of(source / first) in ("plan", "step"):  # of an experiment
        return True
    if any((source / mark).exists() for mark in _DATASET_MARKS):
        return first in _DATASET_FOLDERS
    return not deeper and output.suffix.lower() in _LOGS
