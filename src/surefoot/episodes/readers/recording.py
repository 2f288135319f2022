"""What a reader found, and the steps that every format shares from there: the side file and the cameras."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.cameras import DEFAULT_ENCODER
from surefoot.episodes.model import Episode, Episodes, Outcome, Schema
from surefoot.episodes.readers.columns import Columns, listed, no_column
from surefoot.episodes.readers.embeddings import embed_episodes
from surefoot.episodes.readers.footage import Footage, Stream, choose_cameras, left_out
from surefoot.episodes.readers.outcomes import from_side_file
from surefoot.episodes.readers.rows import Rows
from surefoot.episodes.vision import camera_for


@dataclass(frozen=True, eq=False)
class Recording:
    format: str
    rows: Rows
    outcomes: Sequence[Outcome]
    verdict: str  # a note on where the outcomes came from
    notes: Sequence[str]
    fps: float | None = None
    action_limits: tuple[tuple[float, float], ...] | None = None
    deadline: int | None = None
    numbers: Mapping[str, Stream] = field(default_factory=dict)  # every numeric feature, observed or not
    cameras: Mapping[str, Footage] = field(default_factory=dict)
    unusable: Mapping[str, str] = field(default_factory=dict)  # declared cameras, and what is wrong with each
    scene: str | None = None  # the feature that holds the scene's full state, if any does
    interventions: Array | None = None  # for each of the rows, whether a person played it


def assemble(recording: Recording, columns: Columns, embed: bool) -> Episodes:
    """The episodes. Embedding can take hours, so all else is checked first."""
    rows, source = recording.rows, recording.rows.source
    usable = _cameras_to_use(recording, columns)
    used = usable if embed or columns.cameras else []
    if not usable and not rows.observation_names:
        hint = " Or observe its cameras alone, with --camera all." if recording.cameras else ""
        raise SurefootError(f"{no_column('observation', list(recording.numbers), source)}{hint}")
    rows.check_magnitudes()
    parts = rows.names, rows.split(rows.observations), rows.split(rows.actions), recording.outcomes
    taken = [None if recording.interventions is None else recording.interventions[g] for g in rows.groups]
    items = [
        Episode(*fields, deadline=recording.deadline, interventions=mask)
        for mask, fields in zip(taken, zip(*parts, strict=True), strict=True)
    ]
    verdicts = [recording.verdict]
    if columns.outcomes:
        items, labelling = from_side_file(columns.outcomes, items, source)
        verdicts = [labelling] if set(recording.outcomes) == {Outcome.UNKNOWN} else [*verdicts, labelling]
    fps, timing = rows.rate(columns.fps or recording.fps)
    schema = Schema(
        observation_names=tuple(rows.observation_names),
        action_names=tuple(rows.action_names),
        fps=fps,
        action_limits=recording.action_limits,
    )
    oddities = _oddities(Episodes(tuple(items), schema, str(source))) if rows.observation_names else []
    for name in used:
        items, schema = _seen_through(name, recording.cameras[name], items, schema, columns)
    streams = {**recording.numbers, **{name: camera.frames for name, camera in recording.cameras.items()}}
    unseen = tuple(name for name in (*recording.cameras, *recording.unusable) if name not in used)
    return Episodes(
        tuple(items),
        schema,
        str(source),
        recording.format,
        notes=(*recording.notes, *_camera_notes(recording, schema), *verdicts, *timing, *oddities),
        originals=partial(_originals, streams),
        unseen_cameras=unseen,
    )


def _cameras_to_use(recording: Recording, columns: Columns) -> list[str]:
    if columns.cameras:
        return choose_cameras(columns.cameras, recording.cameras, recording.unusable, recording.rows.source)
    return [] if recording.scene else list(recording.cameras)


def _seen_through(
    name: str, footage: Footage, items: Sequence[Episode], schema: Schema, columns: Columns
) -> tuple[list[Episode], Schema]:
    """The episodes and their schema, with one camera's embeddings as the last columns."""
    try:
        camera = camera_for(name, columns.encoder or DEFAULT_ENCODER)
        embeddings = embed_episodes(camera, footage, {e.name: len(e) for e in items}, columns.device)
    except SurefootError as error:
        raise SurefootError(f"{error}\nOr leave the cameras out, with --camera none.") from error
    return (
        [replace(e, observations=np.hstack([e.observations, embeddings.pop(e.name)])) for e in items],
        schema.but(
            observation_names=(*schema.observation_names, *camera.columns), cameras=(*schema.cameras, camera)
        ),
    )


def _camera_notes(recording: Recording, schema: Schema) -> Iterator[str]:
    used = [camera.name for camera in schema.cameras]
    if used:
        first = schema.cameras[0]
        yield f"Cameras: {listed(used)}, each as {first.size} numbers from {first.encoder}."
    spare = [name for name in recording.cameras if name not in used]
    yield from left_out([*spare, *recording.unusable])
    if spare and not used:
        yield (
            f"{recording.scene} is taken to describe the whole scene. --camera all adds the cameras."
            if recording.scene
            else "With no --camera, fit, advise and train use every camera that can be read."
        )
    for name, fault in recording.unusable.items():
        yield f"{name} cannot be used: {fault}."


def _originals(streams: Mapping[str, Stream], episode: str) -> Iterator[dict[str, Array]]:
    for values in zip(*(stream(episode) for stream in streams.values()), strict=False):
        yield dict(zip(streams, map(np.asarray, values), strict=True))


def _oddities(episodes: Episodes) -> list[str]:
    """Notes on data that is valid but may not be what its owner thinks."""
    schema, first = episodes.schema, episodes[0]
    constant = np.ones(schema.observation_dim + schema.action_dim, bool)
    copied = episodes.frames > len(episodes)
    for episode in episodes:
        same = episode.observations == first.observations[0], episode.actions == first.actions[0]
        constant &= np.hstack(same).all(axis=0)
        copied = copied and np.array_equal(
            episode.actions[:-1], episode.observations[1:, : schema.action_dim]
        )
        if not (copied or constant.any()):
            break
    names = list(compress((*schema.observation_names, *schema.action_names), constant))
    notes = [f"Constant throughout: {listed(names)}."] if names else []
    if copied:
        notes.append("Each action equals the next state: it was copied from the motion, not the command.")
    return notes
