from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.workflows.improving import Round, keep


@pytest.fixture(scope="module")
def demo(shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "demo"
    return folder, shell.json("demo", "--out", folder)


def test_the_demos_critic_at_least_halves_the_failures(demo):
    _, result = demo
    assert 1 - result["success_after"] <= (1 - result["success_before"]) / 2
    assert result["episodes_used"] == 400


def test_the_demos_report_stands_alone_and_states_the_rates(demo):
    folder, result = demo
    page = (folder / "report.html").read_text(encoding="utf-8")
    before, after = (
        f"{100 * result[key]:.1f}\N{NO-BREAK SPACE}%" for key in ("success_before", "success_after")
    )
    assert f"<h1>Success went from {before} at the best horizon to {after}" in page
    assert "<script src" not in page


def test_the_improved_agent_states_its_odds_until_it_is_changed(demo):
    improved = surefoot.load(demo[0] / "improved")
    observation, _ = gym.make("surefoot/Slalom-v0").reset(seed=0)
    for agent in (improved, changed := improved.but(horizon=7)):
        agent.reset(seed=0)
        agent.act(observation)
    assert improved.success_probability == pytest.approx(demo[1]["success_after"], abs=0.1)
    assert changed.success_probability is None
    assert improved.forecaster.settings.policies == (improved.identity,)


def measured(*rounds):
    return [
        Round(plays, 200, wins / 200, None, None, SimpleNamespace(succeeded=np.arange(200) < wins))
        for plays, wins in rounds
    ]


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        ([("choosing", 90), ("choosing", 100)], 0),
        ([("exploring", 190), ("choosing", 99)], 0),
        ([("choosing", 180), ("choosing", 178)], 2),
        ([("choosing", 180), ("choosing", 120)], 1),
    ],
)
def test_an_agent_that_measured_worse_is_never_kept(later, kept):
    history = measured(("as given", 100), *later)
    assert keep(history) is history[kept]


def test_with_no_gain_it_says_so_and_hands_back_the_same_agent(agent):
    calm = surefoot.Environment("surefoot/Slalom-v0", {"gust": 0})
    result = surefoot.improve(agent, calm, 13)
    assert (result.episodes_used, result.improved, result.success_before) == (13, False, 1)
    assert result.verdict.startswith("No gain")
    assert result.agent.identity == agent.identity


def test_a_budget_too_small_is_refused(agent, slalom):
    with pytest.raises(SurefootError, match="at least 12"):
        surefoot.improve(agent, slalom, 5)
