"""A hand that carries a block to a mark, observed in any order and units, with clutter."""

import gymnasium as gym
import numpy as np

import surefoot

SIZES = {"hand": 3, "fingers": 1, "block": 3, "turn": 4, "mark": 3, "speed": 3, "reach": 3, "last": 3}


class Table(gym.Env):
    action_space = gym.spaces.Box(-1, 1, (4,))

    def __init__(self, order=tuple(SIZES), unit=1.0, origin=(0, 0, 0)):
        self.order, self.unit, self.origin = order, unit, np.array(origin)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (sum(SIZES[part] for part in order),))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.block, self.mark = self.np_random.uniform([-0.15, -0.15, 0], [0.15, 0.15, 0.05], (2, 3))
        self.mark[2] += 0.1
        self.hand = self.last = np.array([0, 0, 0.2])
        self.fingers, self.yaw = 1.0, self.np_random.uniform(-1, 1)
        return self.seen(), {}

    def step(self, action):
        move, self.last = 0.02 * np.clip(action[:3], -1, 1) + self.np_random.normal(0, 5e-4, 3), self.hand
        if self.fingers < 0.5 and np.linalg.norm(self.hand - self.block) < 0.02:
            self.block = self.block + move
        self.hand = self.hand + move
        self.fingers += 0.4 * ((action[3] < 0) - self.fingers)
        return (
            self.seen(),
            0.0,
            False,
            False,
            {"success": bool(np.linalg.norm(self.block - self.mark) < 0.02)},
        )

    def seen(self):
        places = {part: getattr(self, part) + self.origin for part in ("hand", "block", "mark", "last")}
        lengths = places | {"speed": 10 * (self.hand - self.last), "reach": self.block - self.hand}
        parts = {part: self.unit * values for part, values in lengths.items()}
        parts |= {"fingers": [self.fingers], "turn": [np.cos(self.yaw), 0, 0, np.sin(self.yaw)]}
        return np.concatenate([parts[part] for part in self.order], dtype=np.float32)

    def script(self):
        near = np.linalg.norm(self.hand - self.block) < 0.015
        way = self.mark - self.block if near and self.fingers < 0.3 else self.block - self.hand
        return np.r_[np.clip(25 * way + self.np_random.normal(0, 0.1, 3), -1, 1), 1 if near else -1]


gym.register("Table-v0", Table, max_episode_steps=70)


def demonstrations(count, **layout):
    env, episodes = Table(**layout), []
    for seed in range(count):
        seen, sent, info = [env.reset(seed=seed)[0]], [], {"success": False}
        while not info["success"]:
            sent.append(env.script())
            observation, *_, info = env.step(sent[-1])
            seen.append(observation)
        episodes.append(surefoot.Episode(str(seed), seen[:-1], sent, "success"))
    observed = tuple(f"obs[{i}]" for i in range(len(seen[0])))
    return surefoot.Episodes(
        episodes, surefoot.Schema(observation_names=observed, action_names=tuple("abcd"))
    )
