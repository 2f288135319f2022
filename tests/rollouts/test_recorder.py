import numpy as np

import surefoot
from surefoot.episodes.cameras import Camera


def test_a_frame_is_embedded_once_for_the_agent_and_its_recorder(tmp_path, monkeypatch):
    frames = []

    def embed(camera, images, device):
        frames.extend(images)
        return images.reshape(len(images), -1)[:, : camera.size].astype(np.float32)

    monkeypatch.setattr("surefoot.episodes.vision.embed", embed)
    names = "observation.state[0]", "top[0]", "top[1]"
    schema = surefoot.Schema(
        observation_names=names, action_names=("a",), cameras=(Camera(name="top", size=2),)
    )
    numbers = np.random.default_rng(0).random((4, 30, 4), np.float32)
    episodes = tuple(surefoot.Episode(str(i), each[:, :3], each[:, 3:]) for i, each in enumerate(numbers))
    agent = surefoot.fit(surefoot.Episodes(episodes, schema), head="kernel", bandwidth=1, horizon=2)
    recorder = surefoot.Recorder(tmp_path / "log", agent)
    agent.reset(seed=0)
    for step in range(3):
        observation = {"state": [0.5], "top": np.full((4, 4, 3), step, np.uint8)}
        recorder.step(observation, agent.act(observation))
    recorder.finish(True)
    assert len(frames) == 3
    assert surefoot.read(tmp_path / "log").observations.tolist() == [[0.5, step, step] for step in range(3)]
