"""A LeRobot robot in terms of arrays. Every command to it passes through here."""

from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from surefoot.base.errors import SurefootError, lerobot
from surefoot.base.types import Array
from surefoot.tasks.robot.description import Rig

_STATE, _ENVIRONMENT, _IMAGES = "observation.state", "observation.environment_state", "observation.images."
_SAG = 0.02  # how far outside its limits a joint may rest, as a share of their range


class Driver:
    """Connected inside its `with` block. Names and their order are those of LeRobot's recorder."""

    def __init__(self, robot: Any, rig: Rig) -> None:
        self.robot = robot
        self.simulated = isinstance(robot, lerobot("robots.sim_robot").SimRobot)
        self.fps: float = robot.descriptor.fps if self.simulated else rig.fps  # a simulator has its own time
        recorded = lerobot("utils.feature_utils").hw_to_dataset_features
        features = recorded(robot.observation_features, "observation")
        self.observation_names = _apart(features.pop(_STATE, {}).get("names", []), rig.environment_state)
        self.observation_space = spaces.Dict(
            [
                (key, spaces.Box(-np.inf, np.inf, (len(names),)))
                for key, names in self.observation_names.items()
            ]
            + [(key, _image_space(feature["shape"])) for key, feature in features.items()]
        )
        self.action_names: list[str] = list(robot.action_features)
        if recorded(robot.action_features, "action").get("action", {}).get("names") != self.action_names:
            raise SurefootError(f"Each action of {robot.name} must be a float (got {robot.action_features}).")
        self._low, self._high = self._limit("low", rig.low, -np.inf), self._limit("high", rig.high, np.inf)
        if (self._low > self._high).any():
            raise SurefootError(f"low must not be above high (got {rig.low} and {rig.high}).")
        self.action_space = spaces.Box(self._low.astype(np.float32), self._high.astype(np.float32))
        self._rates = np.array([name.endswith(".vel") for name in self.action_names])
        self._playing: Array | None = None  # the last command, until the robot is halted

    def __enter__(self) -> Self:
        try:
            self.robot.connect()
        except BaseException as error:
            with suppress(Exception):  # it may be connected in part, or not at all
                self.robot.disconnect()
            if isinstance(error, OSError | RuntimeError | EOFError):
                raise SurefootError(f"Cannot connect to {self.robot.name}: {str(error).strip()}") from error
            raise
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with suppress(*[Exception] if failure else []):  # a broken link must not hide its first error
            try:
                self.halt()
            finally:
                self.robot.disconnect()

    def observe(self) -> dict[str, Array]:
        seen = self.robot.get_observation()
        return {
            key: np.array(
                [seen[name] for name in self.observation_names[key]]
                if key in self.observation_names
                else seen[key.removeprefix(_IMAGES)],
                space.dtype,
            )
            for key, space in self.observation_space.items()
        }

    def pose(self) -> Array | None:
        """The command that keeps the robot where it is. None unless it is driven by positions it reports."""
        seen = self.robot.get_observation()
        placed = [name for name in self.action_names if not name.endswith(".vel")]
        if not placed or not all(name.endswith(".pos") and name in seen for name in placed):
            return None
        return np.array([seen[name] if name in placed else 0 for name in self.action_names], np.float64)

    def require_within_limits(self) -> None:
        """From outside them, even a command to stay put would be clipped into a leap."""
        seen = self.robot.get_observation()
        for name, low, high in zip(self.action_names, self._low, self._high, strict=True):
            if name.endswith(".pos") and name in seen:
                slack = _SAG * (high - low if np.isfinite(high - low) else abs(seen[name]))
                if seen[name] < low - slack or seen[name] > high + slack:
                    raise SurefootError(
                        f"{name} is at {seen[name]:.4g}, outside the limits of its commands, {low:g} to "
                        f"{high:g}, and would leap inside them. Move it there, or correct low and high: they "
                        "are in the robot's own units, which for an SO-101 are degrees."
                    )

    def ending(self) -> tuple[bool, bool, bool]:
        """What a simulator says of its episode: terminated, truncated and succeeded."""
        if not self.simulated:
            return False, False, False
        latest = self.robot.latest
        return bool(latest.terminated[0]), bool(latest.truncated[0]), bool(latest.is_success[0])

    def send(self, action: Array) -> None:
        """Send it, clipped to the limits. One that is not finite is an error, and is not sent."""
        command = np.asarray(action, np.float64)
        if command.shape != self._low.shape or not np.isfinite(command).all():
            raise SurefootError(
                f"A command must be a finite number for each of {', '.join(self.action_names)} "
                f"(got {command.tolist()}). It was not sent."
            )
        self._playing = np.clip(command, self._low, self._high)
        self.robot.send_action(dict(zip(self.action_names, self._playing.tolist(), strict=True)))

    def halt(self) -> None:
        """A position stays where it was sent, but a velocity would go on until it is replaced."""
        if self._playing is not None:
            if self.robot.supports_command_hold:
                self.robot.hold()
            elif self._rates.any():
                self.send(np.where(self._rates, 0, self._playing))
        self._playing = None

    def _limit(self, side: str, given: float | tuple[float, ...] | None, default: float) -> Array:
        if isinstance(given, tuple) and len(given) != len(self.action_names):
            raise SurefootError(
                f"{side} must be one number, or one for each of {', '.join(self.action_names)} "
                f"(got {len(given)})."
            )
        return np.full(len(self.action_names), default if given is None else given, np.float64)


def _apart(names: list[str], patterns: str | tuple[str, ...]) -> dict[str, list[str]]:
    """The numeric features under each key, in the robot's order."""
    outside = set[str]()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not (matches := {name for name in names if fnmatchcase(name, pattern)}):
            raise SurefootError(f"environment_state: {pattern} matches none of {', '.join(names)}.")
        outside |= matches
    parts = {
        _STATE: [name for name in names if name not in outside],
        _ENVIRONMENT: [name for name in names if name in outside],
    }
    return {key: part for key, part in parts.items() if part}


def _image_space(shape: tuple[int, ...]) -> spaces.Box:
    depth = shape[-1] == 1
    return spaces.Box(0, np.inf, shape) if depth else spaces.Box(0, 255, shape, np.uint8)
