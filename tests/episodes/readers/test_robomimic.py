"""Files laid out as robomimic's dataset_states_to_obs.py writes them."""

import json

import numpy as np
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read

h5py = pytest.importorskip("h5py")

SPANS = {"demo_10": slice(5, 7), "demo_2": slice(3, 5), "demo_1": slice(0, 3)}
STEPS = np.arange(7.0)[:, None]
ARRAYS = {
    "actions": STEPS / 10,
    "rewards": np.array([0, 1, 1, 0, 0, 0, 1.0]),
    "dones": np.array([0, 1, 1, 0, 1, 0, 1]),
    "states": STEPS * [1, 1],
    "obs/object": STEPS + 30,
    "obs/robot0_eef_pos": STEPS + 10,
    "obs/robot0_gripper_qpos": STEPS + 20,
    "obs/robot0_joint_vel": STEPS + 40,
    "next_obs/object": STEPS + 31,
}


def demos(folder, changes=None):
    with h5py.File(folder / "demos.hdf5", "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps({"env_name": "Lift", "env_kwargs": {"control_freq": 20}})
        for name, rows in SPANS.items():
            data.create_group(name).attrs["num_samples"] = rows.stop - rows.start
            for key, values in (ARRAYS | (changes or {})).items():
                if values is not None:
                    data[name][key] = values[rows]
        file["mask/valid"] = np.array(["demo_10", "demo_2"], "S")
    return folder / "demos.hdf5"


def test_demos_are_in_numerical_order_and_rewards_give_outcomes(tmp_path):
    episodes = read(demos(tmp_path))
    assert [(e.name, e.outcome) for e in episodes] == [
        ("demo_1", "success"),
        ("demo_2", "failure"),
        ("demo_10", "success"),
    ]
    assert episodes.observations.tolist() == (STEPS + np.array([10, 20, 30])).tolist()
    assert (episodes.schema.observation_names[0], episodes.schema.fps) == ("robot0_eef_pos[0]", 20)
    assert next(episodes.originals("demo_2"))["robot0_joint_vel"].tolist() == [43]


def test_shaped_rewards_and_dones_prove_nothing(tmp_path):
    assert {e.outcome for e in read(demos(tmp_path, {"rewards": np.linspace(0, 1, 7)}))} == {"unknown"}


def test_an_attribute_may_hold_the_outcome(tmp_path):
    with h5py.File(demos(tmp_path), "a") as file:
        for name, word in zip(SPANS, ("timeout", "Abort", "success"), strict=True):
            file["data"][name].attrs["outcome"] = word
    assert [e.outcome for e in read(tmp_path / "demos.hdf5")] == ["success", "abort", "timeout"]


def test_masks(tmp_path):
    file = demos(tmp_path)
    assert [e.name for e in read(file / "mask/valid")] == ["demo_2", "demo_10"]
    with pytest.raises(SurefootError, match=r"no mask 'train'\. It has: valid"):
        read(file / "mask/train")


def test_a_raw_file(tmp_path):
    file = demos(tmp_path, {key: None for key in ARRAYS if "obs/" in key})
    with pytest.raises(SurefootError, match="dataset_states_to_obs"):
        read(file)
    assert read(file, Columns(observation=("states",))).schema.observation_dim == 2


def test_cameras_are_used_unless_the_object_is_known(tmp_path, looking, pictures, assert_filmed):
    filmed = {"obs/front_image": pictures, "obs/front_depth": np.ones((7, 64, 80, 1), np.float32)}
    episodes = read(demos(tmp_path, filmed), looking)
    assert (episodes.unseen_cameras, episodes.schema.observation_dim) == (("front_image",), 3)
    assert next(episodes.originals("demo_2"))["front_image"].tolist() == pictures[3].tolist()
    episodes = read(demos(tmp_path, filmed | {"obs/object": None}), looking)
    assert (episodes.unseen_cameras, episodes.schema.observation_dim) == ((), 2 + 256)
    assert_filmed(episodes, "front_image", pictures)


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("obs/object", None, "episode demo_2 lacks object"),
        ("obs/object", np.ones((3, 1)), "demo_2: object has 3 steps, but there are 2 actions"),
        ("obs/object", np.ones((2, 4)), "demo_2: object has 4 values a step"),
        ("obs/object", np.full((2, 1), np.nan), r"demo_2, frame 0: object\[0\] is nan"),
        ("actions", np.ones((1, 1)), "demo_2 has 1 actions, but num_samples is 2"),
    ],
)
def test_a_bad_demo_is_named(tmp_path, key, values, message):
    with h5py.File(demos(tmp_path), "a") as file:
        del file["data/demo_2"][key]
        if values is not None:
            file["data/demo_2"][key] = values
    with pytest.raises(SurefootError, match=message):
        read(tmp_path / "demos.hdf5")


def test_other_files(tmp_path):
    file = demos(tmp_path)
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(SurefootError, match=r"demos\.hdf5 is damaged"):
        read(file)
    with h5py.File(file, "w") as other:
        other["action"] = [1]
    with pytest.raises(SurefootError, match="no groups like data/demo_0, only action"):
        read(file)
