"""Demonstrations on the simulated arm as a LeRobot dataset, and small policies from LeRobot's trainer."""

import sys
from unittest.mock import patch

import numpy as np
from lerobot.datasets import LeRobotDataset
from lerobot.scripts import lerobot_train
from lerobot.utils.feature_utils import build_dataset_frame, hw_to_dataset_features
from slalom_robot import SlalomArm, SlalomArmConfig

SMALL = {
    "act": {
        "chunk_size": 32,
        "n_action_steps": 24,
        "dim_model": 64,
        "dim_feedforward": 128,
        "n_heads": 4,
        "n_encoder_layers": 1,
        "use_vae": False,
        "dropout": 0,
        "optimizer_lr": 1e-3,
    },
    "diffusion": {
        "horizon": 16,
        "n_action_steps": 8,
        "down_dims": "[16,32]",
        "diffusion_step_embed_dim": 16,
        "num_train_timesteps": 10,
        "spatial_softmax_num_keypoints": 4,
        "scheduler_warmup_steps": 1,
    },
}


def record(root, episodes, camera=0, steps=235):
    """The operator of route A drives. Without a camera, the cup's place is the environment's state."""
    robot = SlalomArm(SlalomArmConfig(camera=camera))
    features = hw_to_dataset_features(robot.observation_features, "observation")
    features |= hw_to_dataset_features(robot.action_features, "action")
    if not camera:
        state = features["observation.state"]
        features["observation.state"] = state | {"shape": (2,), "names": state["names"][:2]}
        features["observation.environment_state"] = state | {"shape": (2,), "names": state["names"][2:]}
    dataset = LeRobotDataset.create("local/slalom", 20, features, root, robot.name)
    with robot:
        for _ in range(episodes):
            robot.set_scene()
            for _ in range(steps):
                rates = robot.course.teacher.plan(robot.joints[None], np.zeros(1, int), 1)[0, 0]
                frame = build_dataset_frame(features, robot.get_observation(), "observation")
                dataset.add_frame(frame | {"action": rates, "task": "Carry the cup past the posts"})
                robot.send_action(dict(zip(robot.action_features, rates, strict=True)))
                if robot.ended:
                    break
            dataset.save_episode(parallel_encoding=False)
    dataset.finalize()
    return root


def train(data, out, kind, steps, batch_size=32):
    """Run lerobot-train in this process."""
    policy = SMALL[kind] | {"type": kind, "device": "cpu", "push_to_hub": False}
    flags = {f"policy.{name}": value for name, value in policy.items()} | {
        "policy.pretrained_backbone_weights": "null",
        "dataset.repo_id": "local/slalom",
        "dataset.root": data,
        "output_dir": out,
        "steps": steps,
        "batch_size": batch_size,
        "num_workers": 0,
        "trackio.enable": False,
    }
    words = [f"--{name}={str(value).lower() if value is False else value}" for name, value in flags.items()]
    with patch.object(sys, "argv", ["lerobot-train", *words]):
        lerobot_train.train()
    return out
