"""Small LeRobot datasets, with the faults that public ones have."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read

TEMPLATES = {
    "v2.0": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "v2.1": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "v3.0": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
}
STATE = [[i, 10.0 * i] for i in range(7)]
ROWS = {
    "episode_index": [0, 0, 0, 1, 1, 2, 2],
    "frame_index": [0, 1, 2, 0, 1, 0, 1],
    "timestamp": [0, 0.1, 0.2, 0, 0.1, 0, 0.1],
    "observation.state": STATE,
    "action": [-0.5 * i for i in range(7)],
}
LAST_FILE = "data/chunk-001/episode_000002.parquet"


def save(table, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, file)


def dataset(root, version="v2.1", columns=None, lengths=(3, 2, 2), pointers=(0, 0, 1), **info):
    """Three episodes. Each file's rows are stored backwards. A column given as None is left out."""
    table = pa.table({name: rows for name, rows in (ROWS | (columns or {})).items() if rows is not None})
    info = {"codebase_version": version, "fps": 10, "chunks_size": 2, "data_path": TEMPLATES[version]} | info
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    entries = [{"episode_index": i, "length": length} for i, length in enumerate(lengths)]
    if version == "v3.0":
        for i, rows in enumerate(([4, 3, 2, 1, 0], [6, 5])):
            save(table.take(rows), root / info["data_path"].format(chunk_index=0, file_index=i))
        for entry, pointer in zip(entries, pointers, strict=False):
            entry |= {"data/chunk_index": 0, "data/file_index": pointer}
        save(pa.Table.from_pylist(entries), root / "meta/episodes/chunk-000/file-000.parquet")
    else:
        for i, rows in enumerate(([2, 1, 0], [4, 3], [6, 5])):
            save(table.take(rows), root / TEMPLATES[version].format(episode_chunk=i // 2, episode_index=i))
        (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, entries)))
    return root


def assert_whole(episodes):
    assert [(e.name, len(e)) for e in episodes] == [("0", 3), ("1", 2), ("2", 2)]
    assert episodes.observations.tolist() == STATE
    assert episodes.actions[:, 0].tolist() == ROWS["action"]
    assert episodes[0].observations.dtype == episodes[0].actions.dtype == np.float32


@pytest.mark.parametrize("version", TEMPLATES)
def test_each_version(tmp_path, version):
    episodes = read(dataset(tmp_path, version))
    assert_whole(episodes)
    assert (episodes.format, episodes.schema.fps) == (f"LeRobot {version}", 10)
    assert episodes.schema.action_names == ("action[0]",)


@pytest.mark.parametrize(
    "options",
    [
        {"version": "v3.0", "pointers": (0, 0, 0)},
        {"version": "v3.0", "pointers": (7, 8, 9)},
        {"version": "v3.0", "data_path": "rows/{chunk_index}-{file_index:d}.parquet"},
        {"columns": {"frame_index": None}},
        {"columns": {"timestamp": None}},
        {"columns": {"observation.state": None, "state": STATE, "action": None, "actions": ROWS["action"]}},
        {"columns": {"observation.state": pa.array(STATE, pa.list_(pa.float32(), 2))}},
        {"columns": {"observation.state": [[[x], [y]] for x, y in STATE]}},
        {"columns": {"episode_index": [[i] for i in ROWS["episode_index"]]}},
        {"lengths": ()},
    ],
)
def test_quirks_change_nothing(tmp_path, options):
    assert_whole(read(dataset(tmp_path, **options)))


@pytest.mark.parametrize("pointers", [(0, 0, 1), (0, 0, 0)])
def test_stray_files_are_left_out(tmp_path, pointers):
    root = dataset(tmp_path, "v3.0", pointers=pointers)
    for name in ("file-005.parquet", "labels.parquet"):
        save(pa.table({"episode_index": [0], "score": [1.0]}), root / "data/chunk-000" / name)
    episodes = read(root)
    assert_whole(episodes)
    assert "file-005.parquet" in " ".join(episodes.notes)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["pan", "lift"], ["pan", "lift"]),
        ([["pan", "lift"]], ["pan", "lift"]),
        ({"motors": ["pan", "lift"]}, ["pan", "lift"]),
        ({"lift": 1, "pan": 0}, ["pan", "lift"]),
        (["state"], [0, 1]),
        (None, [0, 1]),
    ],
)
def test_dimension_names(tmp_path, names, expected):
    root = dataset(tmp_path, features={"observation.state": {"dtype": "float32", "names": names}})
    assert read(root).schema.observation_names == tuple(f"observation.state[{name}]" for name in expected)


def test_state_comes_before_the_environment_unless_flags_say_otherwise(tmp_path):
    root = dataset(tmp_path, columns={"observation.environment_state": [[7]] * 7, "effort": [[8, 9]] * 7})
    assert read(root).observations[1].tolist() == [1, 10, 7]
    chosen = read(root, Columns(observation=("effort", "observation.state"), fps=5))
    assert (chosen.observations[1].tolist(), chosen.schema.fps) == ([8, 9, 1, 10], 5)


@pytest.mark.parametrize(
    ("flags", "outcomes"),
    [
        ([False] * 7, ["unknown"] * 3),
        ([False, True, False, False, False, None, None], ["success", "failure", "unknown"]),
    ],
)
def test_success(tmp_path, flags, outcomes):
    assert [e.outcome for e in read(dataset(tmp_path, columns={"next.success": flags}))] == outcomes


def test_notes(tmp_path):
    columns = {"action": [*STATE[1:], [0, 0]], "wrist": [{"bytes": b"png"}] * 7, "effort": [1] * 7}
    features = {"top": {"dtype": "video"}, "wrist": {"dtype": "image"}}
    root = dataset(tmp_path, "v3.0", columns, (3,), features=features, total_frames=99, fps=30)
    episodes = read(root, Columns(cameras=("none",)))
    assert len(episodes) == 1
    for note in (
        "Cameras left out: wrist, top.",
        "Left out: effort.",
        "claims 99 frames, but 3",
        "does not list them: 1.",
        "the timestamps say 10",
        "equals the next state",
    ):
        assert note in " ".join(episodes.notes)
    with pytest.raises(SurefootError, match="wrist holds images"):
        read(root, Columns(observation=("wrist",)))


def test_files_may_be_links_as_in_the_hub_cache(tmp_path):
    root, blobs = (
        dataset(tmp_path / "datasets--lab--reach/snapshots/1a"),
        tmp_path / "datasets--lab--reach/blobs",
    )
    blobs.mkdir()
    (root / LAST_FILE).symlink_to(shutil.move(root / LAST_FILE, blobs / "2b"))
    assert_whole(read(root))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": (3, 5, 2)}, "episode 1: meta/ lists 5 frames, but the data has 2"),
        ({"columns": {"action": [0, 0, 0, 0, None, 0, 0]}}, r"episode 1, frame 1: action\[0\] is nan"),
        ({"columns": {"action": [[1], [1], [1, 2], *[[1]] * 4]}}, "episode 0: a row of action has 2"),
        ({"columns": {"action": [[1]] * 5 + [[1, 2]] * 2}}, r"action has 2 values in .*000002"),
        ({"columns": {"frame_index": [0, 1, 1, 0, 1, 0, 1]}}, "episode 0: two rows have the frame number 1"),
        ({"columns": {"episode_index": [0, 0, 0, 1, None, 2, 2]}}, "not a whole number"),
        ({"columns": {"episode_index": None}}, "--episode-column"),
        ({"columns": {"observation.state": None}}, "--observation-column"),
        ({"columns": {"next.success": [0.5] * 7}}, "not true or false"),
        ({"data_path": "../other/{episode_index}.parquet"}, "inside the dataset's folder"),
        ({"data_path": "/other/{episode_index}.parquet"}, "inside the dataset's folder"),
        ({"data_path": "data/{episode_index.real}.parquet"}, "only fields"),
        ({"data_path": "gone/{episode_index}.parquet"}, "has no file named like"),
        ({"codebase_version": "v1.6"}, "reads v2.0"),
        ({"storage_format": "lance"}, "stored as lance"),
        ({"fps": 0}, r"info\.json is damaged \(fps"),
    ],
)
def test_bad_datasets_name_the_cause(tmp_path, options, message):
    with pytest.raises(SurefootError, match=message):
        read(dataset(tmp_path, **options))


@pytest.mark.parametrize("name", [LAST_FILE, "meta/info.json", "meta/episodes.jsonl"])
def test_a_file_cut_short_is_named(tmp_path, name):
    file = dataset(tmp_path) / name
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(SurefootError, match=f"{file.name}(, line 3,)? is damaged"):
        read(tmp_path)


def test_a_missing_file_is_named(tmp_path):
    (dataset(tmp_path) / LAST_FILE).unlink()
    with pytest.raises(SurefootError, match=r"episode_000002\.parquet is missing"):
        read(tmp_path)
