"""The manipulation suite: seven tasks in other people's simulators, and their demonstrations."""

import os
from functools import partial
from pathlib import Path

import gymnasium as gym

import surefoot
from surefoot.tasks import suites

METAWORLD = ("assembly", "box-close", "coffee-push", "stick-pull", "peg-insert-side")


class Ajar(gym.Wrapper):
    """Success is a hinge at 1 rad. Only 7 of the 25 human demonstrations reach Adroit's own 1.35."""

    def step(self, action):
        observation, *rest, info = self.env.step(action)
        return observation, *rest, info | {"success": bool(observation[28] >= 1)}


def door(**arguments):
    suites.register("AdroitHandDoor-v1")
    return Ajar(gym.make("AdroitHandDoor-v1", disable_env_checker=True, **arguments).unwrapped)


gym.register("DoorAjar-v0", door, max_episode_steps=300)

TASKS = {
    **{name: partial(surefoot.Environment, f"{name}-v3", deadline=200) for name in METAWORLD},
    "fetch": partial(surefoot.Environment, "FetchPickAndPlace-v4", deadline=50),
    "door": partial(surefoot.Environment, "DoorAjar-v0", deadline=300),
}


def demonstrations(name):
    return surefoot.read(Path(os.environ["SUREFOOT_TEST_DATA"], "manipulation", f"{name}.npz"))
