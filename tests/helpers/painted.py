"""A user's own task with pictures, in a module that a renderer's process can import."""

import os
import time

import gymnasium as gym
import numpy as np


class Painted(gym.Env):
    """Its picture's brightness tells the step. `log` gets a letter for each command, from any process."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = action_space = gym.spaces.Box(-100, 100, (2,), np.float32)

    def __init__(self, render_mode=None, hardware=False, restless=False, noisy=False, fault=None, log=None):
        self.render_mode, self.restless, self.noisy = render_mode, restless, noisy
        self.metadata, self.fault, self.log = self.metadata | {"hardware": hardware}, fault, log

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.full(2, self.restless, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.log:
            with self.log.open("a") as file:
                file.write(".")
        return np.full(2, self.steps, np.float32), 0.0, False, False, {"is_success": False}

    def render(self):
        if self.fault == "abort":
            os.abort()
        if self.fault == "exit":
            raise SystemExit(3)
        time.sleep({"hang": 600, "slow": 0.25}.get(self.fault, 0))
        if self.noisy:
            return self.np_random.integers(256, size=(400, 480, 3), dtype=np.uint8)
        picture = np.full((30, 40, 3), 20 * self.steps % 256, np.uint8)
        self.steps += self.fault == "disturbs"
        return picture


gym.register("Painted-v0", Painted, max_episode_steps=100)
gym.register(
    "Inverted-v0",
    lambda **arguments: gym.wrappers.TransformObservation(
        gym.make("Painted-v0", **arguments), np.negative, None
    ),
)
