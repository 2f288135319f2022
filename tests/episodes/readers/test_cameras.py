"""Choosing cameras, the embedding, and its cache."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read
from surefoot.episodes.store import write
from surefoot.episodes.vision import camera_for, embed

TOP, WRIST = "images.top", "images.wrist"


@pytest.fixture
def log(tmp_path, pictures):
    return save(tmp_path / "log.npz", pictures)


def save(file, pictures):
    cameras = {TOP: pictures, WRIST: 255 - pictures}
    np.savez(file, observations=np.arange(7), actions=np.ones(7), episode_ends=[3, 7], **cameras)
    return file


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("asked", "used"),
    [
        (None, [TOP, WRIST]),
        (("ALL",), [TOP, WRIST]),
        (("wrist", "*.t*"), [WRIST, TOP]),
        ((WRIST,), [WRIST]),
        (("none",), []),
    ],
)
def test_the_chosen_cameras_come_last_and_the_others_are_named(log, looking, pictures, stored, asked, used):
    if stored:
        write(read(log, looking), log := log.parent / "store")
    episodes = read(log, looking.but(cameras=asked))
    cameras = episodes.schema.cameras
    assert [camera.name for camera in cameras] == used
    assert episodes.schema.observation_names[1:] == tuple(name for c in cameras for name in c.columns)
    live = [embed(camera, pictures if camera.name == TOP else 255 - pictures) for camera in cameras]
    np.testing.assert_allclose(episodes.observations, np.column_stack([np.arange(7), *live]), atol=1e-4)
    assert set(episodes.unseen_cameras) == {TOP, WRIST} - set(used)
    assert ("look like a fork" in " ".join(episodes.notes)) == bool(episodes.unseen_cameras)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"cameras": ("side",)}, "no camera 'side' .* images.top, images.wrist"),
        ({"cameras": ("none", "top")}, "cannot go with another"),
        ({"observation": (TOP,)}, "holds images: name it with --camera"),
        ({"encoder": "/no/such/encoder"}, "(?s)no such folder.*--camera none"),
        ({"device": "abacus"}, "'abacus' is not available"),
    ],
)
def test_bad_flags(log, looking, flags, message):
    with pytest.raises(SurefootError, match=message):
        read(log, looking.but(**flags))


def test_stored_embeddings_cannot_change_encoder(log, looking):
    write(read(log, looking), log.parent / "store")
    with pytest.raises(SurefootError, match="keeps no frames"):
        read(log.parent / "store", Columns(encoder="another/encoder"))


def test_the_cache_is_keyed_by_content_and_encoder(log, looking, new_encoder, pictures, cache):
    def files_after(file, columns):
        read(file, columns.but(cameras=(TOP,)))
        return len(list(cache.iterdir()))

    assert files_after(log, looking) == 2
    assert list(log.parent.iterdir()) == [log]
    moved = shutil.copytree(looking.encoder, log.parent / "encoder")
    assert files_after(shutil.copy(log, log.with_name("copy.npz")), Columns(encoder=str(moved))) == 2
    assert files_after(save(log, pictures[[0, 1, 2, 3, 4, 5, 5]]), looking) == 3
    assert files_after(log, Columns(encoder=new_encoder(seed=1))) == 5


def test_a_cached_recording_needs_no_network(log, looking):
    total = read(log, looking).observations.sum()
    code = (
        "import sys; from surefoot.episodes.readers import Columns, read;"
        "print(read(sys.argv[1], Columns(encoder=sys.argv[2])).observations.sum(), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, log, looking.encoder], text=True)
    assert printed.split() == [str(total), "False"]


def test_a_damaged_cache_is_remade_and_an_unwritable_one_named(log, looking, cache, monkeypatch):
    before = read(log, looking).observations
    for file in cache.iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    np.testing.assert_array_equal(read(log, looking).observations, before)
    monkeypatch.setenv("SUREFOOT_CACHE", str(log))
    with pytest.raises(SurefootError, match="SUREFOOT_CACHE"):
        read(log, looking)


@pytest.mark.parametrize("kind", ["dinov2", "vit", "resnet"])
def test_an_embedding_depends_on_where_a_thing_is_and_not_on_the_batch(new_encoder, kind):
    camera = camera_for("top", new_encoder(kind))
    frames = np.zeros((2, 48, 64, 3), np.uint8)
    frames[0, 6:18, 8:24] = frames[1, 30:42, 40:56] = 255
    together = embed(camera, frames)
    assert (together.shape, together.dtype) == ((2, camera.size), np.float32)
    np.testing.assert_allclose(embed(camera, frames[::-1][:1]), together[1:], atol=1e-4)
    assert np.linalg.norm(together[0] - together[1]) > 0.1 * np.linalg.norm(together[0])


def test_what_embed_refuses(looking, new_encoder, pictures):
    camera = camera_for("top", looking.encoder)
    with pytest.raises(SurefootError, match="top is float64"):
        embed(camera, pictures / 255)
    with pytest.raises(SurefootError, match="has changed since top was first embedded"):
        embed(camera.but(encoder=new_encoder(seed=1)), pictures)
    with pytest.raises(SurefootError, match="it is a bert"):
        embed(camera_for("top", new_encoder("bert")), pictures)
    pickled = Path(new_encoder())
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    with pytest.raises(SurefootError, match=r"lacks config\.json or safetensors weights"):
        camera_for("top", str(pickled))
