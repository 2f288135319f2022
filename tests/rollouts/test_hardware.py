"""What is special about an environment that says it is hardware, and about logging one's own loop."""

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import Outcome, SurefootError
from surefoot.tasks.slalom.env import Slalom


class Bench(Slalom):
    """A slalom whose operator aborts every fifth seed, and goes home after `patience` episodes."""

    metadata = Slalom.metadata | {"hardware": True}
    resets, copies, patience = [], set(), None

    def reset(self, *, seed=None, options=None):
        if len(self.resets) == self.patience:
            raise KeyboardInterrupt
        self.resets.append(seed)
        self.copies.add(self)
        return super().reset(seed=seed)

    def step(self, action):
        *stepped, info = super().step(action)
        return *stepped, info | {"is_abort": self.resets[-1] % 5 == 0}


gym.register("Bench-v0", Bench, max_episode_steps=235)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Bench, "resets", [])
    monkeypatch.setattr(Bench, "copies", set())
    return lambda **how: surefoot.Environment("Bench-v0", {"gust": 0.1}, **how)


def test_an_abort_is_left_out_of_the_rate(agent, bench):
    result = surefoot.rollout(agent, bench(), 10, horizon=12)
    assert (result.episodes, result.aborted, result.success_rate) == (10, 2, result.successes / 8)
    assert [episode.outcome for episode in surefoot.read("runs/journal")].count(Outcome.ABORT) == 2


def test_a_stopped_sweep_resumes_to_the_same_result_and_plays_nothing_twice(agent, bench, monkeypatch):
    monkeypatch.setattr(Bench, "patience", 7)
    with pytest.raises(KeyboardInterrupt):
        surefoot.sweep(agent, bench(), 5, [8, 12])
    monkeypatch.setattr(Bench, "patience", None)
    resumed = surefoot.sweep(agent, bench(resume=True), 5, [8, 12])
    assert (len(Bench.resets), len(Bench.copies)) == (10, 2)
    assert surefoot.sweep(agent, bench(), 5, [8, 12]) == resumed
    assert len(Bench.resets) == 20


def test_hardware_is_not_varied_until_the_user_asks(agent, bench, recordings):
    simulated = agent.but(horizon=12, spread=0.3, spread_on_hardware=False)
    with pytest.raises(SurefootError, match=r"give --spread 0\.3"):
        surefoot.rollout(simulated, bench(), 2)
    assert not Bench.resets
    assert surefoot.rollout(simulated, bench(), 2, spread=0.3).played[0].policy == simulated.identity
    result = surefoot.improve(surefoot.wrap(lambda _: np.full((8, 2), [-1.5, 0])), bench(), 12)
    assert (result.agent.playing.spread, result.agent.chooser, result.episodes_used) == (0, None, 12)
    assert "--spread" in result.verdict


def test_a_robot_is_released_if_an_episode_breaks_off(bench, monkeypatch):
    closed = []
    monkeypatch.setattr(Bench, "close", lambda env: closed.append(env in Bench.copies))
    env = bench()
    surefoot.rollout(surefoot.wrap(lambda _: [[-1.5, 0]]), env, 2)
    assert not any(closed)
    with pytest.raises(SurefootError, match="NaN"):
        surefoot.rollout(surefoot.wrap(lambda _: [[np.nan, 0]]), env, 1)
    assert closed[-1]


def test_a_recorder_keeps_finished_episodes_and_adds_to_them(tmp_path):
    for outcome in ("timeout", True):
        recorder = surefoot.Recorder(tmp_path / "log", fps=30)
        recorder.step({"b": [2], "a": [1]}, [0.5])
        recorder.finish(outcome)
        recorder.step({"b": [9], "a": [9]}, [9])  # never finished
    log = surefoot.read(tmp_path / "log")
    assert [episode.outcome for episode in log] == [Outcome.TIMEOUT, Outcome.SUCCESS]
    assert (log.observations.tolist(), log.schema.fps) == ([[1, 2], [1, 2]], 30)


def test_a_recorder_refuses_a_bad_step_and_loses_nothing(tmp_path):
    recorder = surefoot.Recorder(tmp_path / "log")
    recorder.step([1, 2], [3])
    for mistake, cause in (
        (lambda: recorder.step([1], [3]), "has 1 observed"),
        (lambda: recorder.step([1, 2], [np.nan]), r"action\[0\] is nan"),
        (lambda: recorder.finish("won"), "one of success"),
    ):
        with pytest.raises(SurefootError, match=cause):
            mistake()
    recorder.finish(False)
    assert surefoot.read(tmp_path / "log").frames == 1
