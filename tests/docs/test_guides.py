"""The guides, run from their own text."""

from pathlib import Path

import pytest
from guides import block, lines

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
