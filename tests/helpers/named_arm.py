"""An arm of four joints, in degrees, that reaches for a pose. It can list its joints in any order."""

import gymnasium as gym
import numpy as np

import surefoot

JOINTS = ("shoulder.pos", "elbow.pos", "wrist.pos", "gripper.pos")
REST, REACHED = np.array([-90.0, 80, 10, 2]), np.array([20.0, -30, 60, 35])
LEAD = 8  # degrees, by which the operator's hand is ahead at most


class Arm(gym.Env):
    sent = []  # noqa: RUF012  (each command less the pose, by joint)

    def __init__(self, order=JOINTS, form="vector", fps=30, scale=1, parked=None, limit=360):
        self.order, self.form, self.scale, self.parked = list(order), form, scale, parked or {}
        self.metadata = {"render_modes": [], "render_fps": fps, "action_names": self.order}
        if form == "vector":
            self.metadata["observation_names"] = {"observation.state": self.order}
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))
        self.action_space = gym.spaces.Box(-limit, limit, (len(order),))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pose = dict(zip(JOINTS, REST + self.np_random.normal(0, 3, 4), strict=True)) | self.parked
        return self.seen(), {}

    def step(self, action):
        Arm.sent.append({name: goal - self.pose[name] for name, goal in zip(self.order, action, strict=True)})
        for name, lead in Arm.sent[-1].items():
            self.pose[name] += 0.4 * lead
        there = bool(np.abs([self.pose[name] for name in JOINTS] - REACHED).max() < 6)
        return self.seen(), 0.0, there, False, {"is_success": there}

    def seen(self):
        named = {name: self.scale * self.pose.get(name, 0) for name in self.order}
        return named if self.form == "joints" else {"observation.state": np.float32([*named.values()])}


gym.register("Arm-v0", Arm, max_episode_steps=150, disable_env_checker=True)


def demonstrations(named=True, count=12):
    rng, episodes = np.random.default_rng(0), []
    for index in range(count):
        poses, commands = [REST + rng.normal(0, 3, 4)], []
        for _ in range(50):
            way = REACHED - poses[-1]
            commands.append(poses[-1] + way * min(1, LEAD / np.abs(way).max()))
            poses.append(poses[-1] + 0.4 * (commands[-1] - poses[-1]))
        episodes.append(surefoot.Episode(str(index), np.float32(poses[:-1]), np.float32(commands)))
    labels = JOINTS if named else range(4)
    schema = surefoot.Schema(
        observation_names=[f"observation.state[{label}]" for label in labels],
        action_names=[f"action[{label}]" for label in labels],
        fps=30,
    )
    return surefoot.Episodes(tuple(episodes), schema)


def fitted(named=True):
    return surefoot.fit(demonstrations(named), head="kernel", bandwidth=3, horizon=4)


def first_command(agent, observation):
    agent.reset(seed=0)
    return agent.act(observation)
