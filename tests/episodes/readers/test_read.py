"""Finding the format, and the public recordings in the folder that SUREFOOT_TEST_DATA names."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.model import Episode, Episodes, Outcome, Schema
from surefoot.episodes.readers import Columns, read
from surefoot.episodes.store import write


@pytest.fixture
def public():
    if not (folder := os.environ.get("SUREFOOT_TEST_DATA")):
        pytest.skip("SUREFOOT_TEST_DATA is not set")
    return Path(folder)


def test_native_store(tmp_path):
    episode = Episode("a", np.float32([[1], [2]]), np.float32([[3], [4]]), Outcome.TIMEOUT)
    write(Episodes((episode,), Schema(observation_names=("x",), action_names=("u",), fps=10)), tmp_path)
    episodes = read(str(tmp_path))
    assert (episodes[0].fingerprint(), episodes[0].outcome) == (episode.fingerprint(), "timeout")
    assert (episodes.schema.fps, read(tmp_path, Columns(fps=5)).schema.fps) == (10, 5)
    with pytest.raises(SurefootError, match="--action-column does not apply"):
        read(tmp_path, Columns(action=("u",)))


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "does not exist"), (".", "in no format"), ("a.bin", "in no format"), ("a.zip", "is damaged")],
)
def test_other_paths(tmp_path, name, message):
    for junk in ("a.bin", "a.zip"):
        (tmp_path / junk).write_bytes(b"junk")
    with pytest.raises(SurefootError, match=f"{message}|needs the package zarr"):
        read(tmp_path / name)


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, surefoot.episodes.readers; print(sorted({'numba', 'torch', 'zarr'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_pusht(public):
    zarr = pytest.importorskip("zarr")
    episodes = read(public / "pusht.zarr")
    assert (len(episodes), episodes.frames, episodes.schema.observation_dim) == (206, 25650, 5)
    np.testing.assert_array_equal(
        episodes.actions, zarr.open_array(public / "pusht.zarr/data/action", mode="r")[:]
    )


@pytest.mark.parametrize(
    ("name", "sizes", "first", "note"),
    [
        (
            "so101_bimanual_desk_v30",
            (50, 35144, 12),
            "left_shoulder_pan.pos",
            "observation.images.right_front",
        ),
        ("unitree_g1_bottle_v21", (100, 35965, 26), "kLeftShoulderPitch", "observation.images.cam_high"),
        ("reachy2_apple_v20", (3, 899, 19), "0", "claims 14,983 frames"),
    ],
)
def test_lerobot(public, name, sizes, first, note):
    episodes = read(public / name)
    assert (len(episodes), episodes.frames, episodes.schema.action_dim) == sizes
    assert (episodes.schema.observation_names[0], episodes.schema.fps) == (f"observation.state[{first}]", 30)
    assert note in " ".join(episodes.notes)
    stored = pq.read_table(max((public / name).glob("data/*/*.parquet")))["observation.state"][-100:]
    assert episodes[-1].observations[-100:].tolist() == stored.to_pylist()
