"""The slalom's arm behind LeRobot's Robot class, and a person who watches it and presses the keys."""

import os
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
from lerobot.robots import Robot, RobotConfig

from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import LINE
from surefoot.tasks.slalom.env import Slalom

JOINTS = ("shoulder", "elbow")  # not in the alphabet's order, which a careless adapter would use


@dataclass
class Person:
    """Sits at the far end of standard input. `instead` gives the key that ends an episode, by its number."""

    keyboard: int | None = None
    instead: dict = field(default_factory=dict)
    scenes: int = 0  # the seed of the next
    pressed: str = ""

    def press(self, key):
        if self.keyboard is not None:
            self.pressed += key
            os.write(self.keyboard, key.encode())

    def judge(self, succeeded):
        self.press(self.instead.get(len(self.verdicts), "s" if succeeded else "f"))

    @property
    def verdicts(self):
        return self.pressed.replace("g", "")


person = Person()


@contextmanager
def standard_input(descriptor):
    saved = os.dup(0)
    os.dup2(descriptor, 0)
    try:
        yield
    finally:
        os.dup2(saved, 0)
        os.close(saved)


@contextmanager
def attended(**traits):
    """Make standard input a pipe, with a new person at its other end. No step waits for its tick."""
    global person
    output, keyboard = os.pipe()
    person = Person(keyboard, **traits)
    try:
        with standard_input(output), patch("lerobot.utils.robot_utils.precise_sleep", lambda seconds: None):
            yield person
    finally:
        person = Person()
        os.close(output)
        os.close(keyboard)


@RobotConfig.register_subclass("slalom_arm")
@dataclass
class SlalomArmConfig(RobotConfig):
    gust: float = 0.05
    camera: int = 0  # the side of its image, in pixels; 0 for none


class SlalomArm(Robot):
    """Its time passes only with commands, so it runs at any rate."""

    config_class, name, supports_command_hold = SlalomArmConfig, "slalom_arm", True
    is_connected, is_calibrated = False, True

    def __init__(self, config):
        super().__init__(config)
        self.config, self.course = config, Slalom(gust=config.gust)

    @property
    def observation_features(self):
        numbers = dict.fromkeys([*(f"{joint}.pos" for joint in JOINTS), "cup.x", "cup.y"], float)
        return numbers | ({"top": (self.config.camera, self.config.camera, 3)} if self.config.camera else {})

    @property
    def action_features(self):
        return {f"{joint}.vel": float for joint in JOINTS}

    def connect(self, calibrate=True):
        self.is_connected = True
        self.set_scene()

    def calibrate(self):
        """A simulation has nothing to calibrate."""

    def configure(self):
        """Nor anything to configure."""

    def get_observation(self):
        cup = arm.cup(self.joints)
        images = [self._picture(cup)] if self.config.camera else []
        return dict(zip(self.observation_features, [*self.joints, *cup, *images], strict=True))

    def send_action(self, action):
        rates = np.array([action[name] for name in self.action_features])
        self.joints, _, self.ended, _, info = self.course.step(rates)
        self.succeeded = info["is_success"]
        if self.ended:
            person.judge(self.succeeded)
        return action

    def hold(self):
        if not self.ended:
            person.judge(succeeded=False)
        self.set_scene()

    def disconnect(self):
        self.is_connected = False

    def set_scene(self):
        self.joints, self.ended = self.course.reset(seed=person.scenes)[0], False
        person.scenes += 1
        person.press("g")

    def _picture(self, cup):
        across = np.linspace(-0.6, 0.6, self.config.camera)
        near = np.exp(-((across - cup[0]) ** 2 + (LINE + across[:, None] / 3 - cup[1]) ** 2) / 0.05**2)
        return (near[..., None] * [255, 128, 0]).astype(np.uint8)
