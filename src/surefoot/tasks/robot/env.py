"""A LeRobot robot as a Gymnasium environment. A person resets the scene, and judges with a key."""

import signal
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from surefoot.base.errors import lerobot
from surefoot.base.types import Array, Location
from surefoot.tasks.robot.description import describe
from surefoot.tasks.robot.driver import Driver
from surefoot.tasks.robot.keys import Keys
from surefoot.tasks.robot.pace import Pace

Observation: TypeAlias = dict[str, Array]
Step: TypeAlias = tuple[Observation, float, bool, bool, dict[str, Any]]

_GO, _HOME, _SUCCESS, _FAILURE, _ABORT, _STOP = "ghsfaq"
_VERDICTS = {_SUCCESS: "Success", _FAILURE: "Failure", _ABORT: "Aborted"}
_ENDINGS = _SUCCESS + _FAILURE + _ABORT + _STOP
_ENDINGS_HELP = "s success, f failure, a abort, q stop"
_HOMING_SECONDS = 3


class RobotEnv(gym.Env[Observation, Array]):
    """Takes the robot's `type` and fields as LeRobot's commands do, with those of `Rig`, or a `config` file.

    It connects at the first `reset`, and lets go of the robot and the terminal at `close` or any error.
    One of LeRobot's simulated robots needs no person: it resets, ends and judges its own episodes.
    """

    metadata = {"render_modes": [], "hardware": True}  # noqa: RUF012

    def __init__(self, config: Location | None = None, render_mode: None = None, **arguments: Any) -> None:
        rig, self.robot = describe(config, arguments)
        self._driver, self._fps = Driver(self.robot, rig), rig.fps
        self.observation_space = self._driver.observation_space  # type: ignore[assignment]
        self.action_space = self._driver.action_space
        self.metadata = self.metadata | {
            "render_fps": self._driver.fps,
            "observation_names": self._driver.observation_names,
            "action_names": self._driver.action_names,
        }
        self.pace = Pace(rig.fps, sleep=lerobot("utils.robot_utils").precise_sleep)
        self._keys, self._held = Keys(needed=not self._driver.simulated), ExitStack()
        self._connected = self._running = False
        self._home: Array | None = None
        weakref.finalize(self, self._held.close)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        with self._closing_on_error():
            if not self._connected:
                self._connect()
            self._driver.halt()
            if self._driver.simulated:
                self.robot.start_episode(seed)
            else:
                self._await_scene()
            self._driver.require_within_limits()
            _say(f"Running. Press {_ENDINGS_HELP}.")
            self._running = True
            self.pace.start()
            return self._driver.observe(), {}

    def step(self, action: Array) -> Step:
        if not self._running:
            raise gym.error.ResetNeeded("No episode is running. Call reset first.")
        with self._closing_on_error():
            # A key pressed while the policy was thinking counts before its command is sent.
            key = self._keys.poll(_ENDINGS) or self._play(action)
            return self._result(self._driver.observe(), key)

    def ask_verdict(self, observation: Observation) -> Step:
        """End an episode that ran out of time with the person's word on it. A failure is then a timeout."""
        if self._driver.simulated:  # it would have told of a success
            self._running = False
            return observation, 0.0, False, True, self._info(_FAILURE)
        with self._closing_on_error():
            self._driver.halt()
            _say(f"Time is up. Press {_ENDINGS_HELP}.")
            key = self._keys.wait(_ENDINGS)
            observation, reward, _, _, info = self._result(observation, key)
            return observation, reward, key != _FAILURE, True, info

    def close(self) -> None:
        self._connected = self._running = False
        self._held.close()

    def _connect(self) -> None:
        self._held.enter_context(_signals_interrupting())
        self._held.enter_context(self._driver)  # before the keys, as calibration may read whole lines
        self._held.enter_context(self._keys)
        self._connected, self._home = True, self._driver.pose()

    def _await_scene(self) -> None:
        wanted, offer = (_GO, "") if self._home is None else (_GO + _HOME, ", h to move to the first pose")
        while True:
            self._keys.forget()
            _say(f"Reset the scene. Press g to go{offer}, q to stop.")
            if _unless_stop(self._keys.wait(wanted + _STOP)) == _GO:
                return
            self._go_home()

    def _go_home(self) -> None:
        """Move in a straight line to where the robot was when it connected. Any ending key halts it."""
        self._driver.require_within_limits()
        self.pace.start()
        here, steps = np.array(self._driver.pose()), max(1, round(_HOMING_SECONDS * self._fps))
        for command in np.linspace(here, np.array(self._home), steps + 1)[1:]:
            if _unless_stop(self._play(command)):
                break
        self._driver.halt()

    def _play(self, command: Array) -> str | None:
        with self.pace.step():
            self._driver.send(command)
        return self._keys.poll(_ENDINGS)

    def _result(self, observation: Observation, key: str | None) -> Step:
        terminated, truncated, succeeded = self._driver.ending()
        terminated |= succeeded or key is not None
        if terminated or truncated:
            key = _unless_stop(key) or (_SUCCESS if succeeded else _FAILURE)
            self._running = False
            self._driver.halt()
            _say(f"{_VERDICTS[key]} after {self.pace.steps} steps.{self._lateness()}")
        return observation, float(key == _SUCCESS), terminated, truncated, self._info(key)

    def _info(self, key: str | None) -> dict[str, Any]:
        return {"is_success": key == _SUCCESS, "is_abort": key == _ABORT, "overruns": self.pace.overruns}

    def _lateness(self) -> str:
        if not self.pace.overruns:
            return ""
        return (
            f" {self.pace.overruns} overran {self._fps:g} Hz, by up to {1000 * self.pace.longest:.0f} ms. "
            "To infer while the robot moves, give --delay STEPS --background."
        )

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._connected = self._running = False
            self._held.__exit__(*sys.exc_info())
            raise


class VerdictAtDeadline(gym.Wrapper[Observation, Array, Observation, Array], gym.utils.RecordConstructorArgs):
    """Goes outside a `TimeLimit`, which the robot itself cannot see."""

    def __init__(self, env: gym.Env[Observation, Array]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def step(self, action: Array) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if truncated and not terminated:
            verdict: Step = self.get_wrapper_attr("ask_verdict")(observation)
            return verdict
        return observation, float(reward), terminated, truncated, info


def _unless_stop(key: str | None) -> str | None:
    if key == _STOP:
        raise KeyboardInterrupt
    return key


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def _signals_interrupting() -> Iterator[None]:
    """Treat a kill or a closed terminal as Ctrl-C, so that the robot is still halted and disconnected."""
    main = threading.current_thread() is threading.main_thread()
    with ExitStack() as restore:
        for number in signal.SIGTERM, signal.SIGHUP:
            if main and signal.getsignal(number) == signal.SIG_DFL:
                restore.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield
