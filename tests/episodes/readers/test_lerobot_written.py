"""A dataset written by the real lerobot package, against LeRobot's own reading of it."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from surefoot.episodes.readers import Columns, read


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    if not (python := os.environ.get("SUREFOOT_LEROBOT_PYTHON")):
        pytest.skip("SUREFOOT_LEROBOT_PYTHON does not name an interpreter that has LeRobot")
    folder = tmp_path_factory.mktemp("written")
    private = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hub")}
    subprocess.run(
        [python, Path(__file__).with_name("write_with_lerobot.py"), folder], env=private, check=True
    )
    with np.load(folder / "read.npz") as theirs:
        return folder / "dataset", dict(theirs)


def test_numbers_and_outcomes(written):
    root, theirs = written
    episodes = read(root, Columns(cameras=("none",)))
    assert episodes.observations.tolist() == theirs["observation.state"].tolist()
    assert episodes.actions[:, 0].tolist() == theirs["action"].tolist()
    assert (episodes.schema.observation_names[1], episodes.schema.fps) == ("observation.state[lift]", 30)
    assert [(len(e), e.outcome) for e in episodes] == [(5, "success"), (3, "failure"), (4, "failure")]
    assert next(episodes.originals("1"))["touch"].tolist() == theirs["touch"][5].tolist()
    worded = read(root, Columns(cameras=("none",), success="verdict"))
    assert [e.outcome for e in worded] == ["success", "timeout", "abort"]


@pytest.mark.parametrize("camera", ["observation.images.top", "observation.images.wrist"])
def test_frames(written, looking, assert_filmed, camera):
    root, theirs = written
    frames = theirs[camera].transpose(0, 2, 3, 1)
    expected = frames if frames.dtype == np.uint8 else np.rint(255 * frames)
    assert_filmed(read(root, looking), camera, expected, tolerance=2)
