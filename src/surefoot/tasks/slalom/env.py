"""The slalom as a Gymnasium environment. The observation is the joint angles; the action, their rates.

q ← q + dt·(gain·v + gust·ξ)        v follows the clipped command, after `delay` steps and with `lag`
"""

from collections.abc import Sequence
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field, NonNegativeFloat

from surefoot.base.compiled import compiled
from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Settings
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT, FINISH, LINE, START, TOUCH, Operators

_TOP_RATE = 1.5  # rad/s


class Conditions(Settings):
    gust: NonNegativeFloat = 0.05  # rad/s
    gain: NonNegativeFloat = 1.0
    lag: NonNegativeFloat = 0.0  # seconds
    delay: int = Field(0, ge=0, le=235)  # steps
    # How many posts stand evenly from x = −0.3 to 0.5, or the x of each.
    posts: Annotated[int, Field(ge=1, le=8)] | tuple[Annotated[float, Field(gt=START, lt=FINISH)], ...] = 5

    @property
    def post_xs(self) -> Array:
        return np.linspace(-0.3, 0.5, self.posts) if isinstance(self.posts, int) else np.unique(self.posts)


class SlalomVector(VectorEnv[Array, Array, Array]):
    """Many courses at once. Given a list of seeds, each runs as a single `Slalom` with its seed would."""

    metadata = {  # noqa: RUF012
        "render_fps": round(1 / DT),
        "autoreset_mode": AutoresetMode.NEXT_STEP,
        "seed_per_copy": True,
    }

    def __init__(self, num_envs: int = 1, max_episode_steps: int | None = None, **conditions: Any) -> None:
        self.num_envs, self._deadline = num_envs, max_episode_steps or np.inf
        self.conditions = Conditions.checked(**conditions)
        self.posts = self.conditions.post_xs
        if not len(self.posts):
            raise SurefootError("posts: the slalom needs at least one.")
        self.single_observation_space = gym.spaces.Box(-1e3, 1e3, (2,), np.float32)
        self.single_action_space = gym.spaces.Box(-_TOP_RATE, _TOP_RATE, (2,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._joints, self._rates = np.zeros((2, num_envs, 2))
        self._queue = np.zeros((num_envs, self.conditions.delay + 1, 2))  # a ring of commands
        self._steps, self._ended = np.zeros(num_envs, np.int64), np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if seed is None:
            seed = self.np_random.integers(2**63, size=self.num_envs).tolist()
        self._seeds = np.array(
            seed if isinstance(seed, Sequence) else seed + np.arange(self.num_envs), np.uint64
        )
        self._restart(np.ones(self.num_envs, bool))
        self._ended[:] = False
        return self._joints.astype(np.float32), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        commands, plant = np.array(actions, np.float64).reshape(self.num_envs, 2), self.conditions
        self._steps += 1
        gusts = plant.gust * Draws.at(self._seeds, self._steps).normal("gust", 2)
        _move(self._joints, self._rates, self._queue, self._steps, commands, gusts, plant.gain, plant.lag)
        if np.count_nonzero(self._ended):
            self._seeds[self._ended] = Draws.at(self._seeds[self._ended], 0).keys
            self._restart(self._ended)
        through, over = np.empty(self.num_envs, bool), np.empty(self.num_envs, bool)
        _judge(self._joints, self.posts, through, over)
        late = self._steps >= self._deadline
        self._ended = over | late
        info = {"is_success": through, "_is_success": np.ones(self.num_envs, bool)}
        return self._joints.astype(np.float32), through.astype(np.float64), over, late, info

    def _restart(self, rows: Array) -> None:
        y = LINE + 0.01 * Draws.at(self._seeds[rows], 0).normal("start").astype(np.float64)
        self._joints[rows] = arm.joints_at(np.stack([np.full(len(y), START), y], axis=1))
        self._rates[rows], self._queue[rows], self._steps[rows] = 0, 0, 0


@compiled
def _move(
    joints: Array,
    rates: Array,
    queue: Array,
    steps: Array,
    commands: Array,
    gusts: Array,
    gain: float,
    lag: float,
) -> None:
    for row in range(len(joints)):
        newest = steps[row] % queue.shape[1] if queue.shape[1] > 1 else 0
        oldest = newest + 1 if newest + 1 < queue.shape[1] else 0
        for joint in range(2):
            queue[row, newest, joint] = min(max(commands[row, joint], -_TOP_RATE), _TOP_RATE)
            rates[row, joint] += (queue[row, oldest, joint] - rates[row, joint]) * DT / (lag + DT)
            joints[row, joint] += DT * (gain * rates[row, joint] + gusts[row, joint])


@compiled
def _judge(joints: Array, posts: Array, through: Array, over: Array) -> None:
    for row in range(len(joints)):
        (x, y), hit = arm.cup_at(joints[row, 0], joints[row, 1]), False
        for post in posts:
            hit |= (x - post) * (x - post) + (y - LINE) * (y - LINE) < TOUCH * TOUCH
        through[row], over[row] = x > FINISH and not hit, x > FINISH or hit


class Slalom(gym.Env[Array, Array]):
    metadata = {"render_modes": [], "render_fps": round(1 / DT), "seed_per_copy": True}  # noqa: RUF012

    def __init__(self, render_mode: None = None, **conditions: Any) -> None:
        self._course = SlalomVector(**conditions)
        self.observation_space = self._course.single_observation_space
        self.action_space = self._course.single_action_space
        self.teacher = Operators(self._course.posts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        joints, _ = self._course.reset(seed=[int(self.np_random.integers(2**63)) if seed is None else seed])
        return joints[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        joints, reward, ended, _, info = self._course.step(action)
        return joints[0], float(reward[0]), bool(ended[0]), False, {"is_success": bool(info["is_success"][0])}
