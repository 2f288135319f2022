"""Diffusion Policy replay buffers."""

import json
import pickle
import shutil

import numpy as np
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read

zarr = pytest.importorskip("zarr")

STATE = np.arange(1.0, 11).reshape(5, 2)


def buffer(folder, ends=(3, 5), zarr_format=2, **arrays):
    root = folder / "demos.zarr"
    group = zarr.open_group(root, mode="w", zarr_format=zarr_format)
    group.create_array("meta/episode_ends", data=np.array(ends))
    for key, values in ({"state": STATE, "action": -STATE[:, 0]} | arrays).items():
        group.create_array(f"data/{key}", data=values, chunks=(2, *values.shape[1:]))
    return root


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("packing", ["folder", "zip", "zipped folder"])
def test_folder_or_zip(tmp_path, zarr_format, packing):
    path = buffer(tmp_path, zarr_format=zarr_format, state_noisy=STATE + 1)
    if packing != "folder":
        inside = (path,) if packing == "zip" else (tmp_path, path.name)
        path = shutil.make_archive(str(tmp_path / "demos"), "zip", *inside)
    episodes = read(path)
    assert [(e.name, len(e), e.outcome) for e in episodes] == [("0", 3, "unknown"), ("1", 2, "unknown")]
    assert episodes[1].observations.tolist() == [[7, 8], [9, 10]]
    assert episodes[1].actions.tolist() == [[-7], [-9]]
    assert episodes[1].actions.dtype == np.float32
    assert (episodes.schema.observation_names, episodes.schema.fps) == (("state[0]", "state[1]"), None)
    assert "Left out: state_noisy." in " ".join(episodes.notes)


def test_flags(tmp_path):
    root = buffer(tmp_path, points=np.ones((5, 2, 2)), won=np.arange(5) == 4, timestamp=np.arange(5) / 4)
    episodes = read(root, Columns(observation=("points", "state"), success="won"))
    assert episodes.observations[0].tolist() == [1, 1, 1, 1, 1, 2]
    assert episodes.schema.observation_names[3:5] == ("points[3]", "state[0]")
    assert ([e.outcome for e in episodes], episodes.schema.fps) == (["failure", "success"], 4)
    with pytest.raises(SurefootError, match="--episode-column does not apply"):
        read(root, Columns(episode="won"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ends": ()}, "no episodes"),
        ({"ends": (3, 3, 5)}, "that rise"),
        ({"ends": (3, 6)}, "counts 6 frames"),
        ({"state": np.where(STATE == 8, np.nan, STATE)}, r"episode 1, frame 0: state\[1\] is nan"),
        ({"action": np.ones((5, 16, 16, 3))}, "action holds images"),
    ],
)
def test_bad_buffers_name_the_cause(tmp_path, options, message):
    with pytest.raises(SurefootError, match=message):
        read(buffer(tmp_path, **options))


def test_lost_and_damaged_chunks_are_not_read_as_zeros(tmp_path):
    root = buffer(tmp_path)
    (root / "data/state/1.0").write_bytes(b"junk")
    with pytest.raises(SurefootError, match="state is damaged"):
        read(root)
    (root / "data/state/1.0").unlink()
    with pytest.raises(SurefootError, match=r"lacks its chunk 1\.0"):
        read(root)
    shutil.rmtree(root / "meta")
    with pytest.raises(SurefootError, match="no meta/episode_ends"):
        read(root)


@pytest.mark.parametrize(
    "change",
    [
        {"filters": [{"id": "pickle"}]},
        {"compressor": {"id": "pickle"}},
        {"filters": [{"id": "pickle"}], "dtype": "|O", "fill_value": None},
    ],
)
def test_a_pickle_is_never_decoded(tmp_path, monkeypatch, change):
    decoded = []
    monkeypatch.setattr(pickle, "loads", decoded.append)
    file = buffer(tmp_path) / "data/state/.zarray"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(SurefootError, match="state is stored by the codec 'pickle'"):
        read(tmp_path / "demos.zarr")
    assert not decoded


def test_a_zip_of_something_else(tmp_path):
    with pytest.raises(SurefootError, match="no meta/episode_ends"):
        read(shutil.make_archive(str(tmp_path / "other"), "zip", buffer(tmp_path) / "data"))


def test_images_of_floats_are_used_when_asked_for(tmp_path, looking, pictures, assert_filmed):
    root = buffer(tmp_path, img=pictures[:5].astype(np.float32))
    assert read(root).unseen_cameras == ("img",)
    assert_filmed(read(root, looking.but(cameras=("img",))), "img", pictures[:5])
    (root / "data/img/1.0.0.0").unlink()
    with pytest.raises(SurefootError, match="img lacks its chunk"):
        read(root, looking.but(cameras=("img",)))


@pytest.mark.filterwarnings("ignore:The data type")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_outcomes_in_words(tmp_path, zarr_format):
    root = buffer(tmp_path, zarr_format=zarr_format, success=np.array(["", "", "abort", "no", "timeout"]))
    assert [e.outcome for e in read(root)] == ["abort", "timeout"]
