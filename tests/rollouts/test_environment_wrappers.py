"""Every copy of an environment is what `gym.make` gives its user."""

import subprocess
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import WrapperSpec

import surefoot
from surefoot import Environment, Outcome

SLALOM = "surefoot/Slalom-v0"


class Rail(gym.Env):
    """Moves as it is told, and never ends by itself."""

    observation_space, action_space = gym.spaces.Box(-1e3, 1e3, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, hardware=False, **unused):
        self.metadata = {"hardware": hardware}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.random(1, np.float32)
        return self.place, {}

    def step(self, action):
        self.place = self.place + action
        return self.place, 0.0, False, False, {"is_success": False}


class Limit(gym.Wrapper):
    def __init__(self, env, most=0.1):
        super().__init__(env)
        self.most, self.inner = most, env.spec  # a wrapper that has been asked for its spec keeps it

    def step(self, action):
        return self.env.step(np.clip(action, -self.most, self.most))


class Endless(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, False, info


def limited(most=0.1, **arguments):
    return Limit(gym.make("Rail-v0", **arguments), most)


gym.register("Rail-v0", Rail, max_episode_steps=12)
gym.register("Limited-v0", limited)
gym.register("LimitedLong-v0", limited, max_episode_steps=30)
gym.register("LimitedShort-v0", limited, max_episode_steps=5)
gym.register("LimitedTwice-v0", lambda: Limit(gym.make("Limited-v0", most=0.05), 0.5))
gym.register("Endless-v0", lambda: Endless(gym.make("Rail-v0")), max_episode_steps=30)


@pytest.fixture(autouse=True)
def _fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pusher():
    return surefoot.wrap(lambda seen: np.ones((8, 1)))


def strides(played):
    return np.concatenate([np.diff(episode.observations[:, 0]) for episode in played])


@pytest.mark.parametrize(
    ("id", "arguments", "stride"),
    [
        ("Limited-v0", {}, 0.1),
        ("Limited-v0", {"most": 0.25}, 0.25),
        ("Limited-v0", {"hardware": True}, 0.1),
        ("LimitedTwice-v0", {}, 0.05),
    ],
)
def test_a_factorys_wrappers_are_kept(pusher, id, arguments, stride):
    played = surefoot.rollout(pusher, Environment(id, arguments), 3).played
    np.testing.assert_allclose(strides(played), stride, atol=1e-5)


def test_replay_keeps_them(pusher):
    played = surefoot.rollout(pusher, "Limited-v0", 3).played
    np.testing.assert_allclose(strides(played), 0.1, atol=1e-5)
    assert surefoot.replay(played).mismatches == 0


@pytest.mark.parametrize(
    ("id", "deadline", "steps"),
    [
        ("Limited-v0", None, 12),
        ("LimitedLong-v0", None, 12),
        ("LimitedShort-v0", None, 5),
        ("LimitedShort-v0", 9, 9),
        ("Limited-v0", 40, 12),
        ("Rail-v0", 40, 40),
        ("Endless-v0", None, 30),
        ("Endless-v0", 40, 40),
    ],
)
def test_the_deadline_is_where_the_users_own_copy_ends(pusher, id, deadline, steps):
    own = gym.make(id, max_episode_steps=deadline, disable_env_checker=True)
    own.reset(seed=0)
    assert [own.step(np.zeros(1, np.float32))[3] for _ in range(steps)].index(True) == steps - 1
    (episode,) = surefoot.rollout(pusher, Environment(id, deadline=deadline), 1).played
    assert (len(episode), episode.deadline, episode.outcome) == (steps, steps, Outcome.TIMEOUT)


def test_a_step_limit_may_be_an_argument():
    assert Environment("Rail-v0", {"max_episode_steps": 7}).deadline == 7


def test_an_argument_that_cannot_be_copied_is_shared_by_one_copy_at_a_time(pusher):
    env = Environment("Rail-v0", {"lock": threading.Lock()})
    assert (env.batch, surefoot.rollout(pusher, env, 2).episodes) == (1, 2)


@pytest.mark.parametrize(
    "how",
    [
        {"entry_point": lambda: Limit(gym.make(SLALOM), 0)},
        {
            "entry_point": gym.spec(SLALOM).entry_point,
            "additional_wrappers": (WrapperSpec("Limit", f"{__name__}:Limit", {"most": 0}),),
        },
    ],
    ids=["factory", "registered"],
)
def test_a_vector_entry_point_never_bypasses_a_wrapper(agent, monkeypatch, how):
    vector = gym.spec(SLALOM).vector_entry_point
    spec = gym.envs.registration.EnvSpec("Held-v0", max_episode_steps=235, vector_entry_point=vector, **how)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert surefoot.rollout(agent, spec.id, 2).success_rate == 0
    assert Environment(SLALOM).vectorised


SCRIPT = """
import gymnasium as gym, numpy as np, surefoot

class Held(gym.ActionWrapper):
    def action(self, action):
        return 0 * action

def held():
    inner = gym.make("Calm-v0")
    assert inner.spec
    return Held(inner)

gym.register("Calm-v0", "surefoot.tasks.slalom.env:Slalom", max_episode_steps=5, kwargs={"gust": 0})
gym.register("Held-v0", held)
played = surefoot.rollout(surefoot.wrap(lambda seen: np.ones((8, 2))), "Held-v0", 2, workers=2).played
print(played.frames, max(np.ptp(episode.observations, axis=0).max() for episode in played))
"""


def test_a_worker_keeps_them_though_only_the_script_registered_the_inner_id():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.stdout == "10 0.0\n", done.stderr


class Unwinnable(gym.Wrapper):
    def step(self, action):
        *others, info = self.env.step(action)
        return *others, info | {"is_success": False}


def test_a_game_keeps_its_wrappers_and_their_deadline(shell):
    gym.register("Unwinnable-v0", lambda: Unwinnable(gym.make("surefoot/Maze-v0")))
    gym.register("Hurried-v0", lambda: gym.make("surefoot/Maze-v0"), max_episode_steps=1)
    for name in ("Unwinnable", "Hurried"):
        shell.json("cases", "--env", f"{name}-v0", "--count", 7, "--out", f"{name}.jsonl")
        shell.json("record", "--cases", f"{name}.jsonl", "--out", name)
        assert shell.json("replay", name)["mismatches"] == 0
    assert not surefoot.read("Unwinnable").succeeded.any()
    assert {(len(episode), episode.deadline) for episode in surefoot.read("Hurried")} == {(1, 1)}
