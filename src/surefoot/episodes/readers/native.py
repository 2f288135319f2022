"""The native store. Its columns are settled: flags change only its rate, outcomes and choice of cameras."""

from dataclasses import replace
from pathlib import Path

from surefoot.base.errors import SurefootError, decoding
from surefoot.base.folders import kind_of
from surefoot.episodes.journal import is_part, read_journal
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers.columns import Columns
from surefoot.episodes.readers.footage import choose_cameras, left_out
from surefoot.episodes.readers.outcomes import from_side_file
from surefoot.episodes.store import read_store
from surefoot.episodes.vision import encoder_name


def read_native(path: Path, columns: Columns) -> Episodes:
    roles = "observation", "action", "episode", "timestamp", "success"
    columns.refuse(path, "Surefoot wrote it, and its columns are fixed", *roles)
    with decoding(path):
        journaled = is_part(path) or kind_of(path) == "journal"
        episodes = read_journal(path, columns.fps) if journaled else read_store(path)
    episodes = replace(episodes, schema=episodes.schema.but(fps=columns.fps))
    if columns.outcomes:
        items, note = from_side_file(columns.outcomes, episodes.items, episodes.source)
        episodes = replace(episodes, items=tuple(items), notes=(*episodes.notes, note))
    if columns.cameras:
        episodes = _keeping(episodes, columns.cameras)
    for camera in episodes.schema.cameras:
        if columns.encoder and encoder_name(columns.encoder) != camera.encoder:
            raise SurefootError(
                f"{episodes.source} keeps no frames, only their embeddings by {camera.encoder}. "
                "Leave out --camera-encoder, or record again with the other encoder."
            )
    return episodes


def _keeping(episodes: Episodes, asked: tuple[str, ...]) -> Episodes:
    schema = episodes.schema
    stored = {camera.name: camera for camera in schema.cameras}
    kept = [stored[name] for name in choose_cameras(asked, stored, {}, Path(episodes.source))]
    if kept == list(schema.cameras):
        return episodes
    names = (*schema.number_names, *(column for camera in kept for column in camera.columns))
    places = [schema.observation_names.index(name) for name in names]
    unseen = tuple(name for name, camera in stored.items() if camera not in kept)
    return replace(
        episodes,
        items=tuple(replace(episode, observations=episode.observations[:, places]) for episode in episodes),
        schema=schema.but(observation_names=names, cameras=tuple(kept)),
        notes=(*episodes.notes, *left_out(unseen)),
        unseen_cameras=unseen,
    )
