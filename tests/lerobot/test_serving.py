"""LeRobot's policies behind the requests of openpi's stock clients."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from tiny_vlas import save

import surefoot
from surefoot.serving.session import Service, Session

FRAMES = np.random.default_rng(0).integers(1, 256, (2, 126, 224, 3), np.uint8)
SQUARES = [np.array(ImageOps.pad(Image.fromarray(frame), (224, 224))) for frame in FRAMES]
STATE = np.float32([1, 2, 3])
REQUESTS = {
    ("top",): {"state": STATE, "images": {"cam_high": SQUARES[0].transpose(2, 0, 1)}},
    ("image", "image2"): {
        "observation/state": STATE,
        "observation/image": SQUARES[0],
        "observation/wrist_image": SQUARES[1],
    },
    ("exterior_1_left", "wrist_left"): {
        "observation/gripper_position": STATE[2:],
        "observation/joint_position": STATE[:2],
        "observation/exterior_image_1_left": SQUARES[0],
        "observation/wrist_image_left": SQUARES[1],
    },
}


def session(agent):
    return Session(Service(agent, False, None, 0), 0)


@pytest.mark.parametrize("cameras", REQUESTS)
def test_a_vla_plays_as_it_would_on_its_own_features(cameras, tmp_path):
    folder = save("smolvla", tmp_path / "policy", cameras, cameras, chunk_size=12)
    agent = surefoot.wrap(folder, task="Lift the cup", horizon=10)
    served = session(agent).answer(REQUESTS[cameras] | {"seed": 3})["actions"]
    images = {f"observation.images.{name}": frame for name, frame in zip(cameras, FRAMES, strict=False)}
    agent.reset(3)
    np.testing.assert_array_equal(served, agent.decide({"observation.state": STATE} | images))


def test_a_policy_with_a_fixed_size_of_image_and_a_memory_is_served(trained):
    data = surefoot.read(trained("diffusion", 40).parent / "data-40", surefoot.Columns(cameras=["none"]))
    client, picture = session(surefoot.wrap(trained("diffusion", 40))), np.ones((3, 224, 224), np.uint8)
    for step in 0, 10:
        reply = client.answer({"state": data[0].observations[step], "images": {"cam_high": picture}})
        assert (reply["step"], reply["actions"].shape) == (step, (10, 2))
