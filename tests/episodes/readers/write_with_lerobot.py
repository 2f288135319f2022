"""Run by an interpreter that has LeRobot: write a dataset, and beside it what LeRobot reads back."""

import sys
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

folder = Path(sys.argv[1])
camera = {"shape": (64, 80, 3), "names": ["height", "width", "channels"]}
features = {
    "observation.state": {"dtype": "float32", "shape": (2,), "names": ["pan", "lift"]},
    "observation.images.top": {"dtype": "video", **camera},
    "observation.images.wrist": {"dtype": "image", **camera},
    "action": {"dtype": "float32", "shape": (1,), "names": None},
    "touch": {"dtype": "float32", "shape": (2, 2), "names": None},
    "next.success": {"dtype": "bool", "shape": (1,), "names": None},
    "verdict": {"dtype": "string", "shape": (1,), "names": None},
}
dataset = LeRobotDataset.create("lab/reach", 30, features, folder / "dataset")
count = 0
for length, verdict in ((5, "success"), (3, "timeout"), (4, "abort")):
    for step in range(length):
        count += 1
        picture = np.full((64, 80, 3), [20 * count, 250 - 20 * count, 90], np.uint8)
        dataset.add_frame(
            {
                "observation.state": np.float32([count, -count]),
                "observation.images.top": picture,
                "observation.images.wrist": 255 - picture,
                "action": np.float32([count / 4]),
                "touch": np.full((2, 2), count, np.float32),
                "next.success": np.array([verdict == "success" and step == length - 1]),
                "verdict": verdict,
                "task": "Reach.",
            }
        )
    dataset.save_episode()
dataset.finalize()

reread = LeRobotDataset("lab/reach", folder / "dataset", video_backend="pyav", return_uint8=True)
frames = [reread[i] for i in range(len(reread))]
np.savez(folder / "read.npz", **{key: np.stack([frame[key] for frame in frames]) for key in features})
