"""A user's own models read cameras' frames, in training and live."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import sighted
from guides import blocks
from sighted import STEPS, Judging, Looking, picture

import surefoot
from surefoot.base import wire
from surefoot.base.errors import SurefootError
from surefoot.episodes.frames import cameras_of
from surefoot.episodes.model import Episode, Episodes, Schema

TOP, ENV = "observation.top", "sighted:Lamp-v0"


def write(folder, count=8, mistaken=False, bare=False):
    for i in range(count):
        side, right = (-1, 1)[i % 2], not (mistaken and i % 4 > 1)
        actions = np.full((STEPS, 1), side if right else -side, np.float32)
        arrays = {TOP: [picture(side)] * STEPS, "action": actions, "success": right}
        if not bare:
            arrays["observation.place"] = actions.cumsum(axis=0) - actions
        np.savez(folder / f"{i}.npz", **arrays)
    return folder


def seen(side):
    return {"place": np.zeros(1, np.float32), "pixels": picture(side)}


def first_action(agent, observation):
    agent.reset(seed=0)
    return float(agent.act(observation)[0])


@pytest.fixture(scope="module", autouse=True)
def _no_frozen_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("surefoot.episodes.vision.open_checkpoint", None)
        yield


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write(tmp_path_factory.mktemp("lamps"))


@pytest.fixture(scope="module")
def looking(recording, tmp_path_factory, shell):
    out = tmp_path_factory.mktemp("agent") / "looking"
    shell.json("fit", recording, "--head", f"{sighted.__file__}:Looking", "--updates", 150, "--out", out)
    return surefoot.load(out)


def test_gradients_reach_the_cnn_and_the_picture_decides(looking):
    assert looking.policy.model.eye.moved > 0.01
    assert first_action(looking, seen(-1)) < -0.7
    assert first_action(looking, seen(1)) > 0.7
    assert surefoot.rollout(looking, ENV, 6, workers=1).played.succeeded.all()


def test_live_frames_may_have_another_size_and_channels_first(looking):
    large = picture(1).repeat(2, 0).repeat(2, 1).transpose(2, 0, 1)
    assert first_action(looking, {"place": [0.0], "top": large}) > 0.7


def test_it_learns_from_pixels_alone(tmp_path):
    agent = surefoot.fit(write(tmp_path, bare=True), head=Looking, updates=150)
    assert first_action(agent, picture(-1)) < -0.7
    with pytest.raises(SurefootError, match="nothing but pixels"):
        surefoot.rollout(agent, surefoot.Environment(ENV, {"bare": True}), 4, workers=1)


def test_the_guides_policy_plays_in_workers(recording, tmp_path):
    (file := tmp_path / "guide_pixels.py").write_text(blocks("extending.md", "python")[-1])
    agent = surefoot.fit(recording, head=f"{file}:Pixels", updates=60)
    assert surefoot.rollout(agent, ENV, 20, workers=2).played.succeeded.all()


def test_it_is_served(looking, monkeypatch):
    from websockets.sync.client import connect

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv(wire.KEY_VARIABLE, raising=False)
    with surefoot.serve(looking.but(horizon=2), port=0) as server, connect(server.address) as client:
        assert wire.unpack(client.recv(30))["cameras"] == [TOP]
        for side in (-1, 1):
            client.send(wire.pack(seen(side)))
            assert side * wire.unpack(client.recv(30))["actions"][0, 0] > 0.7


def test_a_critic_learns_from_frames_and_reads_them_live(looking, tmp_path):
    critic = surefoot.train(
        write(tmp_path, 20, mistaken=True),
        critic=Judging,
        horizon=2,
        steps=60,
        batch_questions=32,
        learning_rate=0.01,
        td_weight=0,
    ).critic
    assert critic.eye.moved > 0.01
    agent = surefoot.attach(looking, critic, choose=True, horizon=2)
    assert first_action(agent, seen(1)) > 0.7
    observation = {"state": np.zeros((2, 1), np.float32), TOP: np.array([picture(-1), picture(1)])}
    assert np.sign(critic.logits(observation, np.ones((2, 1, 2, 1)), STEPS)[:, 0]).tolist() == [-1, 1]


def test_missing_frames_are_refused(looking, recording):
    with pytest.raises(SurefootError, match=r"looks through the camera observation\.top"):
        first_action(looking, np.zeros(1, np.float32))
    played = surefoot.rollout(looking, ENV, 8, epsilon=0, workers=1).played
    played = played.holding(replace(e, outcome=i % 2) for i, e in enumerate(played))
    with pytest.raises(SurefootError, match=r"frames of observation\.top, and .* keeps none"):
        surefoot.train(played, critic=Judging, steps=1)
    episodes = surefoot.read(recording, embed=False)
    with pytest.raises(SurefootError, match="keeps none"):
        (episodes + played).observed(np.arange(2), Looking.cameras)
    with pytest.raises(SurefootError, match=r"frames of wrist, and .* has only .*observation\.top"):
        episodes.observed(np.arange(2), {"wrist": (8, 8)})


@pytest.mark.parametrize("cameras", [("top",), {"top": 96}, {"top": (96, 0)}, {"top": (96, 96, 3)}])
def test_a_camera_needs_its_size(cameras):
    with pytest.raises(SurefootError, match="height and width"):
        cameras_of(type("Model", (), {"cameras": cameras}))


def test_frames_keep_their_steps_and_stay_out_of_memory():
    def originals(name):
        for step in range(100):
            yield {"a": np.full((100, 100, 3), int(name) + step, np.uint8), "b": picture(1)}

    items = [Episode(str(i), np.tile(np.arange(3), (100, 1)), np.zeros((100, 1))) for i in range(10)]
    schema = Schema(observation_names=("arm[0]", "grip", "arm[1]"), action_names=("a",))
    episodes = Episodes(items, schema, originals=originals).holding([items[3].first(5), *items[4:]])
    tracemalloc.start()
    observed = episodes.observed(np.array([4, 5, 604]), {"a": (100, 100), "b": (24, 32)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6  # of 18 MB
    assert observed["a"][:, 0, 0, 0].tolist() == [7, 4, 108]
    np.testing.assert_array_equal(observed["b"][2], picture(1))
    assert (observed["arm"][0].tolist(), observed["grip"][0].tolist()) == ([0, 2], [1])
    assert np.shares_memory(observed["grip"], observed["state"])
