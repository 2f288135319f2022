"""Logs of an imagined arm with twelve joints, in the native store or as a LeRobot v3.0 dataset."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.signal import lfilter

import surefoot

JOINTS, FPS = 12, 30
FILE_FRAMES = 800_000  # LeRobot starts a new file at 100 MB


def played(frames, length):
    """The targets wander smoothly, the joints follow with a lag, and an episode succeeds by ending high."""
    rng = np.random.default_rng(8)
    for number in range(frames // length):
        steps = np.arange(length, dtype=np.float32)[:, None]
        pace, phase, reach = rng.uniform((0.01, 0, 10), (0.05, 6.3, 60), (JOINTS, 3)).T.astype(np.float32)
        actions = reach * np.sin(pace * steps + phase)
        states = actions[0] + lfilter([0, 0.3], [1, -0.7], actions - actions[0], axis=0).astype(np.float32)
        states += 0.05 * rng.standard_normal(states.shape, np.float32)
        outcome = surefoot.Outcome.SUCCESS if states[-1, 0] > -20 else surefoot.Outcome.FAILURE
        yield surefoot.Episode(str(number), states, actions, outcome)


def write_native(folder, frames, length):
    names = [tuple(f"{role}[{joint}]" for joint in range(JOINTS)) for role in ("state", "action")]
    schema = surefoot.Schema(observation_names=names[0], action_names=names[1], fps=FPS)
    surefoot.write(surefoot.Episodes(tuple(played(frames, length)), schema), folder)


def write_lerobot(folder, frames, length):
    episodes, each = list(played(frames, length)), FILE_FRAMES // length
    for file, first in enumerate(range(0, len(episodes), each)):
        table = _rows(episodes[first : first + each], first, length)
        _save(table, folder / f"data/chunk-000/file-{file:03d}.parquet", row_group_size=length)
    numbers = np.arange(len(episodes))
    listed = {"episode_index": numbers, "tasks": [["Move."]] * len(numbers), "length": 0 * numbers + length}
    listed |= {"dataset_from_index": numbers * length, "dataset_to_index": (numbers + 1) * length}
    listed |= {"data/file_index": numbers // each}
    zeros = "data/chunk_index", "meta/episodes/chunk_index", "meta/episodes/file_index"
    listed |= dict.fromkeys(zeros, 0 * numbers)
    _save(pa.table(listed), folder / "meta/episodes/chunk-000/file-000.parquet")
    _save(pa.table({"task_index": [0], "task": ["Move."]}), folder / "meta/tasks.parquet")
    (folder / "meta/info.json").write_text(json.dumps(_info(len(episodes), length)))


def _rows(episodes, first, length):
    index = np.arange(first * length, (first + len(episodes)) * length)
    won = np.repeat([episode.outcome == "success" for episode in episodes], length)

    def vectors(arrays):
        return pa.FixedSizeListArray.from_arrays(np.concatenate(arrays).ravel(), JOINTS)

    return pa.table(
        {
            "observation.state": vectors([episode.observations for episode in episodes]),
            "action": vectors([episode.actions for episode in episodes]),
            "next.success": won & (index % length == length - 1),
            "timestamp": (index % length / FPS).astype(np.float32),
            "frame_index": index % length,
            "episode_index": index // length,
            "index": index,
            "task_index": 0 * index,
        }
    )


def _info(episodes, length):
    scalars = dict.fromkeys(("frame_index", "episode_index", "index", "task_index"), "int64")
    scalars |= {"next.success": "bool", "timestamp": "float32"}
    features = {name: {"dtype": dtype, "shape": [1], "names": None} for name, dtype in scalars.items()}
    vector = {"dtype": "float32", "shape": [JOINTS], "names": None}
    return {
        "codebase_version": "v3.0",
        "fps": FPS,
        "total_episodes": episodes,
        "total_frames": episodes * length,
        "total_tasks": 1,
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": None,
        "features": {"observation.state": vector, "action": vector, **features},
    }


def _save(table, file, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, file, **options)
