"""Reading a recording runs none of it, and opens nothing outside it."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import surefoot
from surefoot import Columns, SurefootError, read
from surefoot.episodes.vision import camera_for, embed

h5py, zarr = pytest.importorskip("h5py"), pytest.importorskip("zarr")
NUMBERS = np.arange(8.0).reshape(4, 2)


def npz(root):
    np.savez(root / "0.npz", obs=NUMBERS, action=NUMBERS)
    return "0.npz"


def csv(root):
    (root / "0.csv").write_text("observation,action\n1,2\n3,4\n")
    return "0.csv"


def buffer(root):
    group = zarr.open_group(root, mode="w", zarr_format=2)
    for name, values in {
        "data/state": NUMBERS,
        "data/action": NUMBERS,
        "meta/episode_ends": np.array([4]),
    }.items():
        group.create_array(name, data=values)
    return "data/state/0.0"


def native(root):
    npz(root.parent)
    surefoot.write(read(root.parent), root)
    return "frames.parquet"


def minari(root, entry_point="reach:Reach"):
    (root / "data").mkdir()
    spec = json.dumps({"id": "Reach-v0", "entry_point": entry_point, "max_episode_steps": 9})
    (root / "data/metadata.json").write_text(json.dumps({"total_episodes": 1, "env_spec": spec}))
    with h5py.File(root / "data/main_data.hdf5", "w") as file:
        file["episode_0/observations"], file["episode_0/actions"] = NUMBERS, NUMBERS[:3]
        file["episode_0/rewards"] = np.zeros(3)
    return "data/main_data.hdf5"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "recording").mkdir()
    return tmp_path / "recording"


def assert_read_only_on_request(path):
    with pytest.raises(SurefootError, match="--follow-links"):
        read(path, embed=False)
    assert read(path, Columns(follow_links=True), embed=False).frames


@pytest.mark.parametrize("write", [npz, csv, buffer, native, minari])
def test_a_link_out_of_the_folder(root, write):
    file = root / write(root)
    file.symlink_to(shutil.move(file, root.parent / "elsewhere"))
    assert_read_only_on_request(root)


@pytest.mark.parametrize("name", ["videos", "data/0.parquet", "meta/info.json"])
@pytest.mark.parametrize("target", ["elsewhere", "datasets--another--owner/blobs/1a"])
def test_a_link_out_of_a_lerobot_dataset(root, filmed, name, target):
    (root.parent / target).parent.mkdir(parents=True, exist_ok=True)
    (filmed(root) / name).symlink_to(shutil.move(root / name, root.parent / target))
    assert_read_only_on_request(root)


def test_the_flag_follows_a_link(root, shell):
    file = root / csv(root)
    file.symlink_to(shutil.move(file, root.parent / "elsewhere"))
    assert "--follow-links" in shell.refusal("inspect", root)
    assert shell.json("inspect", root, "--follow-links")["frames"] == 2


def test_links_that_are_harmless(root):
    file = root / csv(root)
    file.symlink_to(shutil.move(file, root / "kept"))
    (root / "unrelated").symlink_to(root.parent)
    (root.parent / "named by the user").symlink_to(root)
    assert read(root.parent / "named by the user").frames == 2


def test_a_pipe_is_not_waited_on(root):
    os.mkfifo(root / "1.csv")
    with pytest.raises(SurefootError, match="is a pipe or a device"):
        read(root)


def external_link(group, other):
    group["state"] = h5py.ExternalLink(other, "numbers")


def virtual_dataset(group, other):
    layout = h5py.VirtualLayout(NUMBERS.shape, float)
    layout[:] = h5py.VirtualSource(other, "numbers", NUMBERS.shape)
    group.create_virtual_dataset("state", layout)


def external_storage(group, other):
    group.create_dataset("state", NUMBERS.shape, "u1", external=[(other, 0, NUMBERS.size)])


@pytest.mark.parametrize("borrow", [external_link, virtual_dataset, external_storage])
def test_hdf5_takes_nothing_from_another_file(root, borrow):
    with h5py.File(other := str(root.parent / "other.hdf5"), "w") as file:
        file["numbers"] = NUMBERS
    with h5py.File(root / "demos.hdf5", "w") as file:
        file["data/demo_0/actions"] = NUMBERS
        borrow(file.create_group("data/demo_0/obs"), other)
    assert_read_only_on_request(root / "demos.hdf5")
    with h5py.File(root / minari(root), "a") as file:
        borrow(file["episode_0"], other)
    assert_read_only_on_request(root)


def test_hdf5_groups_that_link_in_circles(root):
    with h5py.File(root / "demos.hdf5", "w") as file:
        demo = file.create_group("data/demo_0")
        demo["actions"] = demo["obs/state"] = NUMBERS
        demo["obs/again"], demo["obs/once more"] = demo, h5py.SoftLink("/data/demo_0/obs")
    assert read(root / "demos.hdf5").schema.observation_dim == 2


def test_minaris_environment_is_never_imported(root, monkeypatch):
    (root.parent / "planted.py").write_text("")
    monkeypatch.syspath_prepend(root.parent)
    minari(root, "planted:Env")
    assert read(root)[0].deadline == 9
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    "codecs",
    [
        [{"name": "bytes"}, {"name": "numcodecs.pickle"}],
        [{"name": "sharding_indexed", "configuration": {"codecs": [{"name": "from_a_plugin"}]}}],
    ],
)
def test_zarr_decodes_only_known_codecs_even_beside_an_innocent_header(root, codecs):
    buffer(root)
    header = {"zarr_format": 3, "shape": [4, 2], "data_type": "float64", "codecs": codecs}
    (root / "data/state/zarr.json").write_text(json.dumps(header))
    with pytest.raises(SurefootError, match="could run code"):
        read(root)


def test_an_encoders_config_cannot_name_code_or_other_weights(new_encoder, pictures):
    plain, laden = new_encoder(), Path(new_encoder())
    (laden / "planted.py").write_text("raise SystemExit")
    orders = {
        "auto_map": {"AutoConfig": "planted.Config", "AutoModel": "planted.Model"},
        "_attn_implementation_internal": "unknown",
        "transformers_weights": "adapter_model.bin",
    }
    (laden / "config.json").write_text(json.dumps(json.loads((laden / "config.json").read_text()) | orders))
    np.testing.assert_array_equal(*(embed(camera_for("top", str(e)), pictures) for e in (plain, laden)))
