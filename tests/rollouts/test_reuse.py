"""A heavy simulator's few copies are kept, yet each episode is the one that a fresh copy would play."""

import gc
import sys
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot.rollouts.inputs import ready_for
from surefoot.rollouts.reuse import is_heavy
from surefoot.rollouts.workers import collect


class Puck(gym.Env):
    """Its reset may leave its place or its speed as they were, or ignore the seed."""

    observation_space, action_space = gym.spaces.Box(-1e9, 1e9, (1,)), gym.spaces.Box(-1, 1, (1,))
    made = closed = 0

    def __init__(self, keeps=None, heavy=True, bad=None):
        Puck.made += 1
        self.keeps, self.bad, self.place, self.speed = keeps, bad, 0.0, 0.0
        self.parts = {"scene": [type("Model", (), {"__module__": "mujoco._structs"})()] if heavy else []}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.speed = seed, self.speed * (self.keeps == "speed")
        draws = np.random.default_rng() if self.keeps == "no seed" else self.np_random
        self.place = draws.normal() + self.place * (self.keeps == "place")
        return np.array([self.place]), {}

    def step(self, action):
        if self.seed == self.bad:
            raise RuntimeError("the solver diverged")
        self.speed += float(action[0])
        self.place += self.speed
        return np.array([self.place]), 0.0, False, False, {"is_success": False}

    def close(self):
        Puck.closed += 1


gym.register("Puck-v0", Puck, max_episode_steps=5)
SEEDS = np.arange(100, 130)


@pytest.fixture(scope="module")
def agent():
    return ready_for(surefoot.wrap(lambda seen: np.full((8, 1), np.tanh(-seen[0]))), puck(), horizon=2)


def puck(**arguments):
    env = surefoot.Environment("Puck-v0", arguments)
    Puck.made = 0
    return env


def test_an_engine_is_found_in_what_an_environment_holds_or_imports(monkeypatch):
    assert is_heavy(gym.Wrapper(Puck()))
    monkeypatch.setattr("builtins.FatalError", type("E", (), {"__module__": "mujoco"}), raising=False)
    assert not is_heavy(Puck(heavy=False))
    assert not surefoot.Environment("surefoot/Slalom-v0").heavy
    monkeypatch.setitem(sys.modules, "bullet_task", module := ModuleType("bullet_task"))
    module.p = ModuleType("pybullet")
    assert is_heavy(gym.Wrapper(type("Task", (gym.Env,), {"__module__": "bullet_task"})()))


def test_three_copies_play_every_block_and_call(agent):
    env = puck()
    for seeds in (SEEDS, SEEDS[:4], SEEDS[4:9]):
        collect(agent, env, seeds, 1)
    assert Puck.made == 3


@pytest.mark.parametrize("keeps", [None, "place", "speed"])
def test_episodes_are_those_of_fresh_copies_whatever_reset_leaves(agent, assert_same, keeps):
    fresh, env = collect(agent, puck(keeps=keeps, heavy=False), SEEDS, 1), puck(keeps=keeps)
    assert_same(fresh, collect(agent, env, SEEDS, 1))
    assert_same(list(fresh)[7:11], collect(agent, env, SEEDS[7:11], 1))


def test_luck_without_a_seed_is_no_reason_for_fresh_copies(agent):
    collect(agent, puck(keeps="no seed"), SEEDS, 1)
    assert Puck.made == 3 + 1


@pytest.mark.parametrize("bad", [100, 104])
def test_a_copy_that_breaks_is_replaced(agent, bad):
    played = collect(agent, puck(bad=bad), SEEDS, 1)
    assert [episode.seed for episode in played if episode.fault] == [bad]
    assert Puck.made == 3 + 1


def test_copies_are_closed_for_another_environments_or_with_their_own(agent):
    first, second = puck(), puck()
    collect(agent, first, SEEDS[:3], 1)
    Puck.closed = 0
    collect(agent, second, SEEDS[:3], 1)
    assert Puck.closed == 3
    del second
    gc.collect()
    assert Puck.closed == 6
