"""Without evidence, `improve` hands back the agent that it was given."""

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import Environment
from surefoot.tasks.slalom.env import Slalom

SLALOM = "surefoot/Slalom-v0"


class Interrupted(Slalom):
    """A robot whose operator aborts some episodes, and goes home after `patience` of them."""

    metadata = Slalom.metadata | {"hardware": True}
    started, aborted, broken, patience = 0, (), (), None

    def reset(self, *, seed=None, options=None):
        if Interrupted.started == self.patience:
            raise KeyboardInterrupt
        Interrupted.started += 1
        return super().reset(seed=seed)

    def step(self, action):
        if self.started - 1 in self.broken:
            raise OSError("the cable came out")
        *stepped, info = super().step(action)
        return *stepped, info | {"is_abort": self.started - 1 in self.aborted}


class Doors(gym.Env):
    """Go left or right for four steps. Left nearly always succeeds, and right seldom."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.float32([self.np_random.normal(0, 0.1), 1])
        return self.state, {}

    def step(self, action):
        self.state = self.state + np.float32([action[0], 1])
        over = self.state[1] == 5
        won = bool(over and self.np_random.random() < (0.95 if self.state[0] < 0 else 0.1))
        return self.state, 0.0, bool(over), False, {"is_success": won}


gym.register("Interrupted-v0", Interrupted, max_episode_steps=235)
gym.register("Doors-v0", Doors, max_episode_steps=8)


@pytest.fixture
def robot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Interrupted, "started", 0)
    return lambda **how: Environment("Interrupted-v0", {"gust": 0.1}, **how)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_gain_that_chance_could_explain_changes_nothing(agent, gusty, seed):
    result = surefoot.improve(agent, gusty, 24, seed=seed)
    assert (result.improved, result.agent.identity) == (False, agent.identity)
    assert result.verdict.startswith("No gain")


def test_a_log_that_shows_nothing_changes_nothing(agent, gusty):
    result = surefoot.improve(agent, rollouts=surefoot.rollout(agent, gusty, 30, horizon=1).played)
    assert (result.improved, result.agent.identity) == (None, agent.identity)


def test_a_log_that_shows_which_chunks_win_gives_a_chooser():
    rng = np.random.default_rng(0)
    coin = surefoot.wrap(lambda _: np.full((4, 1), rng.choice([-1.0, 1.0]) * rng.uniform(0.5, 1)))
    log = surefoot.rollout(coin, "Doors-v0", 60, workers=1).played
    result = surefoot.improve(coin, rollouts=log)
    assert result.improved
    assert surefoot.rollout(result.agent, "Doors-v0", 100, workers=1).success_rate > 0.85


@pytest.mark.parametrize("aborted", [range(4), range(4, 8), range(12)], ids=["first", "second", "all"])
def test_a_round_of_nothing_but_aborts_blocks_nothing(agent, robot, monkeypatch, shell, aborted):
    monkeypatch.setattr(Interrupted, "aborted", aborted)
    monkeypatch.setattr(Interrupted, "patience", 9)
    agent.but(horizon=8).save("agent")
    words = "improve", "agent", "--env", "Interrupted-v0", "--budget", 12, "--out", "better"
    assert shell.run(*words).exit_code == 130
    monkeypatch.setattr(Interrupted, "patience", None)
    result = shell.json(*words, "--resume")
    assert (result["episodes_used"], Interrupted.started) == (12, 12)
    assert len(result["rounds"]) == 3 - len(aborted) // 4
    assert surefoot.load("better").identity == surefoot.load("agent").identity


def test_nor_does_a_round_in_which_every_episode_broke_off(agent, robot, monkeypatch):
    monkeypatch.setattr(Interrupted, "broken", range(4))
    for attempt in range(4):
        with pytest.raises(surefoot.SurefootError, match="cable"):
            surefoot.improve(agent, robot(resume=attempt > 0), 12)
    assert surefoot.improve(agent, robot(resume=True), 12).success_before is not None


@pytest.mark.slow
def test_pusht_keeps_its_success_with_the_flow_head_and_a_critic(public_data):
    pusht = "gym_pusht:gym_pusht/PushT-v0"
    fitted = surefoot.fit(public_data / "pusht.zarr", preset="pusht", seed=5, device="cpu")
    result = surefoot.improve(fitted, pusht, 200, seed=5, device="cpu")
    alone, choosing = (surefoot.rollout(a, pusht, 150, seed=5) for a in (fitted, result.rounds[-1].agent))
    assert fitted.policy.settings.head == "flow"
    assert choosing.agent.chooser
    assert alone.faults == choosing.faults == 0
    assert min(alone.success_rate, choosing.success_rate) >= 0.88
