"""A task that can be done only by sight, and a user's own policy and critic with a CNN inside."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import surefoot

STEPS = 6


def picture(side):
    """A lamp on the left (−1) or the right (1)."""
    image = np.zeros((24, 32, 3), np.uint8)
    image[8:16, 12 + 8 * side : 20 + 8 * side] = 255
    return image


class Lamp(gym.Env):
    """Drive to the lamp's side."""

    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, bare=False):
        self.bare, image = bare, gym.spaces.Box(0, 255, (24, 32, 3), np.uint8)
        place = gym.spaces.Box(-9, 9, (1,), np.float32)
        self.observation_space = image if bare else gym.spaces.Dict(place=place, pixels=image)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.place = int(self.np_random.choice([-1, 1])), np.zeros(1, np.float32)
        return self._seen(), {}

    def step(self, action):
        self.place = self.place + action
        return self._seen(), 0.0, False, False, {"is_success": bool(self.place[0] * self.side > 3)}

    def _seen(self):
        return picture(self.side) if self.bare else {"place": self.place, "pixels": picture(self.side)}


gym.register("Lamp-v0", Lamp, max_episode_steps=STEPS)


class Eye(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(3, 4, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 3 * 4, 1))
        self.register_buffer("at_first", self[0].weight.detach().clone())

    def forward(self, observation):
        frames = observation["observation.top"]
        assert (frames.dtype, frames.shape[1:]) == (np.uint8, (12, 16, 3))
        assert np.array_equal(
            observation.get("observation.place", np.empty((len(frames), 0))), observation["state"]
        )
        return super().forward(torch.tensor(frames).permute(0, 3, 1, 2) / 255)

    @property
    def moved(self):
        return float((self[0].weight.detach() - self.at_first).abs().max())


class Looking(nn.Module):
    length, cameras = 4, {"observation.top": (12, 16)}

    def __init__(self, schema):
        super().__init__()
        self.eye = Eye()

    def sample(self, observation, k):
        return self.eye(observation)[:, None, None].expand(-1, k, self.length, 1)

    def loss(self, batch):
        return (self.eye(batch) - torch.tensor(batch["chunks"][:, 0])).square()[:, 0]


class Judging(surefoot.Critic):
    cameras = Looking.cameras

    def __init__(self, settings):
        super().__init__(settings)
        self.eye = Eye()

    def forward(self, observation, candidates, steps_left):
        return 5 * self.eye(observation) * self.tensor(candidates[:, :, 0, 0])
