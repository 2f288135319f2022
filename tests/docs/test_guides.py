"""The guides, run from their own text."""

from pathlib import Path

import numpy as np
import pytest
from guides import block, blocks, lines

import surefoot


@pytest.fixture
def follow(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda page: [shell.json(*words) for words in lines(page)]


def test_own_policy(follow):
    Path("policy.py").write_text(block("own-policy.md", "python"))
    _, swept, _, advice, improved = follow("own-policy.md")
    assert [row["horizon"] for row in swept["rows"]] == [8, 16]
    assert advice["horizon"] == 1
    assert [each["plays"] for each in improved["rounds"]] == ["as given", "varying", "choosing"]
    assert surefoot.load("runs/better").valid_forecaster


def test_own_loop(follow, agent):
    agent.but(horizon=8).save("runs/agent")
    exec(block("own-loop.md", "python"), {})
    _, _, scored, improved = follow("own-loop.md")
    assert (scored["episodes"], improved["episodes_used"]) == (6, 60)
    assert surefoot.load("runs/forecasting").valid_forecaster.settings.alarm.false_alarms == 0.4


def test_latency(follow, agent):
    agent.save("runs/agent")
    simulated, background = follow("latency.md")
    assert simulated["success_rate"] >= 0.9
    assert background["episodes"] == 1


def test_extending(follow, single_thread):
    policy, critic, ensemble, _ = blocks("extending.md", "python")
    assert max(len(policy.splitlines()), len(critic.splitlines())) < 40
    Path("mixture.py").write_text(policy)
    Path("plain.py").write_text(f"{critic}\n\n{ensemble}")
    _, fitted, played, trained, _, improved = follow("extending.md")
    assert fitted["head"] == "own"
    assert played["success_rate"] > 0.5
    assert trained["losses"]["100"] < trained["losses"]["25"]
    assert [each["plays"] for each in improved["rounds"]] == ["as given", "choosing"]

    agent = surefoot.load("runs/forecasting")
    assert (type(agent.policy.model).__name__, type(agent.valid_forecaster).__name__) == ("Mixture", "Plain")
    episode = surefoot.read("runs/played")[7]
    agent.reset(seed=episode.seed)
    np.testing.assert_allclose([agent.act(seen) for seen in episode.observations], episode.actions, atol=1e-4)

    chooser = surefoot.train("runs/played", critic="plain.py:Ensemble", discount=1, steps=5).critic
    surefoot.attach("runs/agent", chooser, choose=True).save("runs/choosing")
    assert len(surefoot.load("runs/choosing").chooser.members) == 3
    assert surefoot.rollout("runs/choosing", "surefoot/Slalom-v0", 30, workers=2).faults == 0
