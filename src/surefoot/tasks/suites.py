"""Other people's suites, each task by its own id: Gymnasium-Robotics, and Meta-World."""

import math
import re
from collections.abc import Mapping
from contextlib import redirect_stderr
from io import StringIO
from typing import Any

import gymnasium as gym

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.types import Array

_EXTRA = "manipulation"
_ROBOTICS = re.compile(r"Fetch|AdroitHand|Hand(Reach|Manipulate)|(Point|Ant)Maze_|FrankaKitchen")
_METAWORLD = re.compile(r"[a-z]+(-[a-z]+)*-v3|Meta-World/.*")


class MetaWorld(gym.Env[Array, Array]):
    """A task with its goal in view, and a new layout for each seed, which the original ignores."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 80}  # noqa: RUF012

    def __init__(
        self, task: str, render_mode: str | None = None, shadows: bool = False, **arguments: Any
    ) -> None:
        self.render_mode = render_mode
        made = import_extra("metaworld", _EXTRA).ALL_V3_ENVIRONMENTS[task]
        self._env = env = made(render_mode=render_mode, **{"camera_name": "corner2"} | arguments)
        env._partially_observable = env._freeze_rand_vec = False
        env._set_task_called = env.seeded_rand_vec = True
        env.max_path_length = math.inf  # or it raises past 500 steps, whatever the deadline
        if not shadows:  # nor reflections, which take most of a frame's time without a GPU
            env.model.light_castshadow[:] = env.model.mat_reflectance[:] = 0
        vars(env).pop("sawyer_observation_space", None)  # cached with the goal hidden
        self.observation_space, self.action_space = env.sawyer_observation_space, env.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        self._env.seed(int(self.np_random.integers(2**31)))
        return self._env.reset()

    def step(self, action: Array) -> Any:
        return self._env.step(action)

    def render(self) -> Any:
        frame, camera = self._env.render(), self._env.mujoco_renderer.camera_id
        upside_down = camera is not None and camera >= 0 and self._env.data.cam_xmat[camera, 7] < -0.1
        return frame[::-1, ::-1].copy() if upside_down else frame  # as its corner cameras are mounted

    def close(self) -> None:
        self._env.close()


def register(id: str) -> None:
    """Make an id known to Gymnasium, if it is a suite's. Only then is that suite imported."""
    module, _, name = id.rpartition(":")
    if module == "gymnasium_robotics" or (not module and _ROBOTICS.match(name) and name not in gym.registry):
        with redirect_stderr(StringIO()):  # a notice about rewards, in every process
            import_extra("gymnasium_robotics", _EXTRA)
    elif module == "metaworld" or (not module and _METAWORLD.fullmatch(name) and name not in gym.registry):
        task = import_extra("metaworld", _EXTRA).ALL_V3_ENVIRONMENTS.get(name)
        if task and name not in gym.registry:
            limit = task.max_path_length
            gym.register(name, f"{__name__}:MetaWorld", max_episode_steps=limit, kwargs={"task": name})


def require_playable(id: str, arguments: Mapping[str, Any]) -> None:
    """Of Meta-World's own ids, only MT1 is one task with layouts that vary."""
    suite, _, name = id.rpartition(":")[2].partition("/")
    if suite == "Meta-World" and not (name == "MT1" and "env_name" in arguments):
        task = str(arguments.get("env_name", "assembly-v3")).partition("-goal-")[0]
        raise SurefootError(
            f"{id} is not one task with a new layout for each episode. Name a task itself: --env {task}"
        )
