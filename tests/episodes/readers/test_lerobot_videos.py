"""Finding each frame of a LeRobot dataset in its videos."""

import json

import pytest

from surefoot import inspect
from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("columns", [{}, {"timestamp": None}, {"observation.state": None}])
def test_each_step_gets_its_own_frame(tmp_path, filmed, looking, pictures, assert_filmed, version, columns):
    assert_filmed(read(filmed(tmp_path, version, **columns), looking), "top", pictures, tolerance=4)


def test_the_scenes_state_stands_in_for_cameras(tmp_path, filmed, looking):
    root = filmed(tmp_path, **{"observation.environment_state": range(7)})
    episodes = read(root, looking)
    assert (episodes.unseen_cameras, episodes.schema.observation_dim) == (("top",), 3)
    frame = next(episodes.originals("1"))
    assert {key: value.shape for key, value in frame.items()} == {
        "observation.state": (2,),
        "observation.environment_state": (1,),
        "action": (1,),
        "top": (64, 80, 3),
    }
    assert frame["observation.state"].tolist() == [3, -3]
    assert read(root, looking.but(cameras=("all",))).schema.observation_dim == 3 + 256


def test_an_absent_video_is_an_error_only_when_asked_for(tmp_path, filmed, looking):
    (filmed(tmp_path, cameras=("top", "wrist")) / "videos/wrist/0/5.mp4").unlink()
    episodes = read(tmp_path, looking)
    assert ([camera.name for camera in episodes.schema.cameras], episodes.unseen_cameras) == (
        ["top"],
        ("wrist",),
    )
    assert "wrist cannot be used: videos/wrist/0/5.mp4 is missing." in episodes.notes
    with pytest.raises(SurefootError, match=r"wrist/0/5\.mp4 is missing"):
        read(tmp_path, looking.but(cameras=("all",)))


def test_a_short_or_damaged_video_is_named_and_not_opened_without_need(tmp_path, filmed, looking):
    with pytest.raises(SurefootError, match=r"4\.mp4 has no frame at 0\.067 s"):
        read(filmed(tmp_path, lost=1), looking)
    (tmp_path / "videos/top/0/4.mp4").write_bytes(b"junk")
    with pytest.raises(SurefootError, match=r"4\.mp4 is damaged"):
        read(tmp_path, looking)
    assert read(tmp_path, Columns(cameras=("none",))).frames == 7


def test_depth_maps_are_left_out_and_videos_stay_inside_the_dataset(tmp_path, filmed):
    file = filmed(tmp_path) / "meta/info.json"
    info = json.loads(file.read_text())
    file.write_text(
        json.dumps(info | {"features": {"top": {"dtype": "video", "info": {"is_depth_map": True}}}})
    )
    assert "top cannot be used: it is a depth map." in read(tmp_path).notes
    for change in ({"video_path": "../{episode_index}.mp4"}, {"features": {"../../top": {"dtype": "video"}}}):
        file.write_text(json.dumps(info | {"video_path": "{video_key}/{episode_index}.mp4"} | change))
        with pytest.raises(SurefootError, match="inside the dataset's folder"):
            read(tmp_path)


def test_inspect_reads_pixels_alone_without_embedding_them(tmp_path, filmed, shell, cache):
    seen = inspect(filmed(tmp_path, **{"observation.state": None}))
    assert (seen.frames, seen.observation_dim, seen.action_dim, seen.actions) == (7, 0, 1, "unknown")
    assert "use every camera" in " ".join(seen.notes)
    assert shell.json("inspect", tmp_path)["observation_dim"] == 0
    assert not cache.exists()
    with pytest.raises(SurefootError, match="no observation column"):
        read(tmp_path, Columns(cameras=("none",)))
