"""The requests of openpi's example robots, sent by its real client, with what each asks of a reply."""

import numpy as np
import pytest

import surefoot
from surefoot.episodes.vision import camera_for, embed

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:openpi_client")
FRAMES = np.random.default_rng(0).integers(1, 256, (4, 126, 224, 3), np.uint8)
ALOHA_CAMERAS = "cam_high", "cam_left_wrist", "cam_right_wrist", "cam_low"


def square(number):
    from openpi_client.image_tools import resize_with_pad

    return resize_with_pad(FRAMES[number], 224, 224)


def aloha(state, cameras=ALOHA_CAMERAS):
    return {"state": state, "images": {name: square(i).transpose(2, 0, 1) for i, name in enumerate(cameras)}}


def simulated_aloha(state):
    return aloha(state, ALOHA_CAMERAS[:1])


def droid(state):
    return {
        "observation/exterior_image_1_left": square(0),
        "observation/wrist_image_left": square(1),
        "observation/joint_position": state[:7],
        "observation/gripper_position": state[7:],
        "prompt": "lift",
    }


def libero(state):
    images = {"observation/image": square(0), "observation/wrist_image": square(1)}
    return images | {"observation/state": state, "prompt": "lift"}


# Each one's size of action, the rows that it plays, and a dataset's names for its cameras.
CLIENTS = {
    simulated_aloha: (14, 10, ["top"]),
    aloha: (14, 25, ALOHA_CAMERAS[:2]),
    droid: (8, 8, ["exterior_1_left", "wrist_left"]),
    libero: (8, 5, ["image", "image2"]),
}


@pytest.fixture
def connected(stock, serving):
    return lambda agent, **how: stock.websocket_client_policy.WebsocketClientPolicy(
        "127.0.0.1", serving(agent, **how).port
    )


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    transformers, folder = pytest.importorskip("transformers"), tmp_path_factory.mktemp("encoder")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.AutoModel.from_config(transformers.Dinov2Config(**sizes)).save_pretrained(folder)
    return str(folder)


def recordings(size, cameras=(), encoder=None, feature="observation.state"):
    """Joint j climbs steadily from 10·j."""
    seeing = [camera_for(f"observation.images.{name}", encoder).but(size=4) for name in cameras]
    sights = [embed(camera, FRAMES[i : i + 1]).repeat(80, axis=0) for i, camera in enumerate(seeing)]
    poses = [10 * np.arange(size) + 0.1 * np.arange(start, start + 80)[:, None] for start in range(4)]
    episodes = [
        surefoot.Episode(str(i), np.hstack([pose, *sights], dtype=np.float32), np.float32(pose + 0.1))
        for i, pose in enumerate(poses)
    ]
    names = [f"{feature}[{i}]" for i in range(size)] + [f"{c.name}[{i}]" for c in seeing for i in range(4)]
    actions = [f"action[{i}]" for i in range(size)]
    schema = surefoot.Schema(observation_names=names, action_names=actions, cameras=seeing)
    return surefoot.Episodes(tuple(episodes), schema, "a climbing arm")


def climb(state):
    return state + 0.1 * np.arange(1, 41)[:, None]


def own_keys(seen):
    parts = [value for key, value in seen.items() if "state" in key or "position" in key]
    return climb(np.concatenate(parts))


def make(kind, size, cameras, encoder):
    if kind == "callable":
        return surefoot.wrap(own_keys)
    if kind == "callable with data":
        return surefoot.wrap(climb, data=recordings(size, feature="observation"))
    data = (
        recordings(size, cameras, encoder) if kind == "cameras" else recordings(size, feature="observation")
    )
    return surefoot.fit(data, head="kernel", horizon=8, bandwidth=0.3)


@pytest.mark.parametrize("kind", ["state", "cameras", "callable", "callable with data"])
@pytest.mark.parametrize("request_of", CLIENTS)
def test_each_client_is_served_with_no_flag(request_of, kind, encoder, connected):
    size, plays, cameras = CLIENTS[request_of]
    policy = connected(make(kind, size, cameras, encoder))
    start = state = 10.0 * np.arange(size) + 0.2
    for step in 0, plays:
        reply = policy.infer(request_of(state))
        assert reply["step"] == step
        assert request_of is not droid or reply["actions"].shape == (10, 8)
        state = reply["actions"][plays - 1]
    np.testing.assert_allclose(state, start + 0.2 * plays, atol=0.25)


def test_the_broker_of_the_real_aloha_plays_a_wrapped_policy(connected, stock):
    policy, state = stock.action_chunk_broker.ActionChunkBroker(connected(surefoot.wrap(own_keys)), 25), 0
    for _ in range(60):
        state = policy.infer(aloha(state + np.zeros(14)))["actions"]
    np.testing.assert_allclose(state, 6, rtol=1e-5)


@pytest.mark.parametrize("request_of", CLIENTS)
def test_cameras_see_what_they_would_have_recorded(request_of, encoder, connected, monkeypatch):
    size, _, cameras = CLIENTS[request_of]
    data, seen, decide = recordings(size, cameras, encoder), [], surefoot.Agent.decide
    monkeypatch.setattr(surefoot.Agent, "decide", lambda *all: seen.append(all[1]) or decide(*all))
    connected(make("cameras", size, cameras, encoder)).infer(request_of(data[0].observations[0, :size]))
    np.testing.assert_allclose(seen[0], data[0].observations[0], atol=1e-5)


def test_a_camera_with_another_name_is_refused_until_it_is_renamed(encoder, connected):
    agent, request = make("cameras", 8, ["front", "wrist_image"], encoder), libero(10.0 * np.arange(8))
    with pytest.raises(RuntimeError, match=r"camera observation\.images\.front"):
        connected(agent).infer(request)
    renamed = connected(agent, rename={"observation.images.front": "observation/image"})
    assert len(renamed.infer(request)["actions"]) == 8


def test_an_agent_takes_a_frame_with_channels_first(encoder):
    camera = camera_for("top", encoder)
    assert np.array_equal(embed(camera, FRAMES.transpose(0, 3, 1, 2)), embed(camera, FRAMES))


def test_a_given_horizon_is_what_the_client_plays(connected):
    for request_of, rows in (aloha, 4), (droid, 10), (libero, 4):
        policy = connected(surefoot.wrap(own_keys), horizon=4)
        replies = [policy.infer(request_of(np.ones(8))) for _ in range(2)]
        assert (len(replies[1]["actions"]), replies[1]["step"]) == (rows, 4)


def test_no_odds_are_stated_of_rows_that_are_not_played(forecasting, connected, slalom):
    request = libero(slalom.example)
    assert connected(forecasting).infer(request)["success_probability"] is None
    assert connected(forecasting, horizon=8).infer(request)["success_probability"] is not None


def test_a_client_that_cannot_be_served_is_told_before_it_moves(connected, agent):
    with pytest.raises(RuntimeError, match="needs 10 rows, and this agent's chunks have 4"):
        connected(surefoot.wrap(lambda seen: np.zeros((4, 8)))).infer(droid(np.ones(8)))
    with pytest.raises(RuntimeError, match="--executor commit"):
        connected(agent.but(executor="ensemble")).infer(libero(np.full(2, 0.5)))


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({"state": np.zeros(8)}, "sensors are probably not being read"),
        ({"arm": np.ones(7), "grip": 1}, r"lacks observation\.state\[0\]"),
    ],
)
def test_a_refusal_reaches_the_client_with_its_cause(connected, sent, cause):
    data = recordings(8)
    names = [*data.schema.observation_names[:7], "observation.grip"] if "grip" in sent else None
    data = surefoot.Episodes(tuple(data), data.schema.but(observation_names=names), data.source)
    with pytest.raises(RuntimeError, match=cause):
        connected(surefoot.fit(data, head="kernel", bandwidth=0.3)).infer(sent)
