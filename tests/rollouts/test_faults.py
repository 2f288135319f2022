"""An environment or a policy that raises, hangs or gives NaN costs that episode only."""

import signal
import threading
import time
from contextlib import suppress

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import Outcome, SurefootError
from surefoot.agents import faults
from surefoot.agents.faults import PATIENCE, Faults
from surefoot.base.draws import episode_seeds
from surefoot.rollouts.copies import Fleet

SEEDS = episode_seeds(0, "rollout", 6).tolist()
TIMEOUT = 0.5  # only for the cases that hang: far longer than a step takes on a busy machine


def hang():
    while True:
        with suppress(Exception):  # as a careless loop of retries does
            time.sleep(100)


class Walk(gym.Env):
    """Shows its place, seed and step, and succeeds at step 9. The seeds in `bad` go wrong at step 4."""

    observation_space, action_space = gym.spaces.Box(-1e9, 1e9, (3,)), gym.spaces.Box(-1, 1, (1,))
    resets, closes, seed = [], [], None

    def __init__(self, fault=None, bad=(), hardware=False):
        self.fault, self.bad, self.metadata = fault, bad, {"hardware": hardware}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets.append(seed)
        self.seed, self.state = seed, np.array([0.0, seed % 1000, 0])
        fault = self.fault if seed in self.bad else None
        if fault == "reset raises":
            raise OSError("no device")
        if fault == "reset hangs":
            hang()
        return self.state * (np.nan if fault == "reset NaN" else 1), {}

    def step(self, action):
        assert np.isfinite(action).all()
        fault = self.fault if self.seed in self.bad and self.state[2] == 4 else None
        self.state += [action[0] + self.np_random.normal(), 0, 1]
        if fault == "step raises":
            raise RuntimeError("the solver\ndiverged")
        if fault == "step hangs":
            hang()
        if fault == "slow":
            time.sleep(0.1)
        seen = {"NaN": self.state * np.nan, "ends in NaN": self.state * np.nan, "short": self.state[:2]}
        reward, won = np.inf if fault == "reward" else 0.0, self.state[2] == 9
        return seen.get(fault, self.state), reward, won or fault == "ends in NaN", False, {"is_success": won}

    def close(self):
        self.closes.append(self.seed)
        if self.fault == "step raises" and self.seed in self.bad and self.closes.count(self.seed) < 3:
            raise RuntimeError("it cannot even close")


gym.register("Walk-v0", Walk, max_episode_steps=20)


@pytest.fixture(autouse=True)
def _fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Walk, "resets", [])
    monkeypatch.setattr(Walk, "closes", [])


def walker(fault=None, bad=()):
    def policy(seen):
        chunk = np.full((8, 1), np.tanh(-seen[0]))
        if seen[1] not in [seed % 1000 for seed in bad] or seen[2] != 4:
            return chunk
        answers = {"policy raises": lambda: {}["gone"], "policy hangs": hang, "chunk": lambda: chunk * np.nan}
        return answers.get(fault, lambda: chunk[:3] if fault == "shape" else chunk)()

    return surefoot.wrap(policy).but(horizon=2)


def play(fault=None, bad=(), episodes=6, **how):
    timeout = TIMEOUT if fault and "hangs" in fault else 60
    env = surefoot.Environment("Walk-v0", {"fault": fault, "bad": bad}, timeout=timeout)
    return surefoot.rollout(walker(fault, bad), env, episodes, workers=1, **how)


@pytest.mark.parametrize(
    ("fault", "steps", "cause"),
    [
        ("reset raises", 0, "At the start the environment raised OSError: no device"),
        ("reset hangs", 0, "At the start the environment gave no answer in 0.5 s"),
        ("reset NaN", 0, "At the start the environment's observation[0] was nan"),
        ("step raises", 4, "At step 4 the environment raised RuntimeError: the solver diverged"),
        ("step hangs", 4, "At step 4 the environment gave no answer"),
        ("NaN", 4, "At step 4 the environment's observation[0] was nan"),
        ("ends in NaN", 4, "was nan"),
        ("short", 4, "has 2 numbers, not 3"),
        ("reward", 4, "reward was inf"),
        ("policy raises", 4, "raised KeyError: 'gone'"),
        ("policy hangs", 4, "At step 4 the policy gave no answer"),
        ("chunk", 4, "At step 4 the policy gave a chunk with NaN"),
        ("shape", 4, "a chunk of shape (3, 1)"),
    ],
)
def test_a_fault_costs_its_own_episode_and_is_stored(fault, steps, cause):
    sound, result = play().played, play(fault, SEEDS[2:3])
    assert (result.episodes, result.successes, result.success_rate) == (6, 5, 1)
    surefoot.write(result.played, "played")
    for usual, episode in zip(sound, surefoot.read("played"), strict=True):
        if episode.seed == SEEDS[2]:
            assert (episode.outcome, len(episode)) == (Outcome.ABORT, steps)
            assert cause in episode.fault
        else:
            assert (episode.outcome, len(episode), episode.fault) == (Outcome.SUCCESS, 9, None)
        assert np.array_equal(episode.observations, usual.observations[: len(episode)])
        assert np.array_equal(episode.actions, usual.actions[: len(episode)])
        decided = episode.decisions.steps.tolist() if episode.decisions else []
        assert decided == list(range(0, len(episode), 2))


@pytest.mark.parametrize("fault", ["policy raises", "step raises"])
def test_a_fault_while_a_chunk_is_awaited_leaves_the_others_alone(fault):
    sound, played = (play(each, SEEDS[:1], delay=2).played for each in (None, fault))
    assert [episode.fault is None for episode in played] == [False] + [True] * 5
    assert np.array_equal(played.actions[-45:], sound.actions[-45:])


def test_a_policy_that_hangs_in_the_background_is_no_failure_of_the_task():
    over = threading.Event()
    agent = surefoot.wrap(lambda seen: np.zeros((4, 1)) + bool(seen[2] and over.wait()))
    env = surefoot.Environment("Walk-v0", timeout=0.05)
    with pytest.raises(SurefootError, match="the policy gave no answer"):
        surefoot.rollout(agent, env, 1, horizon=2, delay=1, background=True)
    over.set()


@pytest.mark.parametrize("fault", ["reset raises", "step raises", "chunk"])
def test_a_fault_in_every_episode_stops_the_run_early(fault):
    with pytest.raises(SurefootError, match=f"{PATIENCE} episodes in a row broke off.* At "):
        play(fault, range(SEEDS[0], SEEDS[0] + 1000), episodes=1000)
    assert len(Walk.resets) <= 2 + 25  # to examine it, and one batch


def test_a_bad_first_seed_does_not_condemn_an_environment():
    assert play("reset raises", [0, 1]).successes == 6
    with pytest.raises(SurefootError, match="Walk-v0 raised OSError"):
        play("reset raises", range(100))


@pytest.mark.parametrize("fault", ["step raises", "NaN", "chunk", "policy hangs"])
def test_a_fault_on_hardware_releases_the_robot_and_stops_the_run(fault):
    arguments = {"fault": fault, "bad": SEEDS[1:2], "hardware": True}
    env = surefoot.Environment("Walk-v0", arguments, timeout=TIMEOUT if "hangs" in fault else 60)
    with pytest.raises(SurefootError, match="At step 4"):
        surefoot.rollout(walker(fault, SEEDS[1:2]), env, 6)
    assert (Walk.resets, Walk.closes[-1]) == (SEEDS[:2], SEEDS[1])
    assert [episode.outcome for episode in surefoot.read("runs/journal")] == [Outcome.SUCCESS, Outcome.ABORT]


DEAF = """
import signal, time
import gymnasium as gym
from surefoot.agents import faults
from surefoot.tasks.slalom.env import Slalom


class Deaf(Slalom):
    metadata = {}

    def reset(self, *, seed=None, options=None):
        if seed == %d:  # as native code is, to Python's handlers
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
            time.sleep(1000)
        return super().reset(seed=seed)


faults._GRACE = 4
gym.register("Deaf-v0", Deaf, max_episode_steps=3)
"""


@pytest.mark.slow
def test_a_worker_that_is_stuck_in_native_code_costs_one_episode(agent, tmp_path, monkeypatch):
    (tmp_path / "deaf.py").write_text(DEAF % (SEEDS[0] + 25))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(faults, "_GRACE", faults._GRACE)
    surefoot.rollout(agent, "surefoot/Slalom-v0", 1)  # so that no worker has to compile
    played = surefoot.rollout(agent, surefoot.Environment("deaf:Deaf-v0", timeout=2), 26, workers=2).played
    assert [episode.outcome for episode in played] == [Outcome.TIMEOUT] * 25 + [Outcome.ABORT]


def test_a_broken_copy_is_closed_and_replaced():
    fleet, used = Fleet(Walk), []
    for divisors in ([1, 0], [1, 1]):
        with Faults(2, 60).kept():
            done = fleet.each([0, 1], lambda row, env, by=divisors: used.append(env) or 1 / by[row])
        assert done == np.flatnonzero(divisors).tolist()
    assert (used[0] is used[2], used[1] is used[3], len(Walk.closes)) == (True, False, 1)


def test_the_users_own_alarm_is_put_back():
    before = signal.signal(signal.SIGALRM, mine := lambda *_: None)
    signal.alarm(1000)
    play()
    assert signal.alarm(0) > 900
    assert signal.signal(signal.SIGALRM, before) is mine


def test_hardware_is_given_all_the_time_that_it_takes():
    env = surefoot.Environment("Walk-v0", {"fault": "slow", "bad": SEEDS, "hardware": True}, timeout=0.05)
    assert surefoot.rollout(walker(), env, 1).successes == 1


@pytest.mark.parametrize("timeout", [0, -1, np.nan])
def test_a_timeout_must_be_positive(timeout):
    with pytest.raises(SurefootError, match="inf for none"):
        surefoot.Environment("Walk-v0", timeout=timeout)


@pytest.mark.parametrize("call", ["act", "decide"])
def test_an_agent_inside_a_policy_raises_as_it_does_alone(call):
    inner = walker("chunk", SEEDS[2:3])

    def policy(seen):
        inner.reset(seed=0)
        return np.resize(getattr(inner, call)(seen), (8, 1))

    played = surefoot.rollout(surefoot.wrap(policy).but(horizon=2), "Walk-v0", 6, workers=1).played
    assert [episode.seed for episode in played if episode.fault] == SEEDS[2:3]
    assert "gave a chunk with NaN" in played[2].fault
