import re

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError
from surefoot.learning.improve import Round, keep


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


def test_the_demo_shows_odds_that_move_and_claims_only_what_they_show(demo):
    folder, result = demo
    played = surefoot.rollout(
        folder / "fitted", surefoot.Environment("surefoot/Slalom-v0", {"gust": 0.08}), 40
    )
    assert np.median([np.ptp(episode.decisions.forecasts) for episode in played.played]) > 0.2
    assert result["forecast"]["brier"] < 0.99 * result["forecast"]["time_brier"]
    assert "-0.0" not in re.sub(
        r"(?s)<script.*?</script>|<style.*?</style>|<[^>]*>", "", (folder / "report.html").read_text("utf-8")
    )


def test_a_short_log_from_a_stormier_day_does_not_spoil_the_demos_agent(demo):
    improved, stormy = (
        surefoot.load(demo[0] / "improved"),
        surefoot.Environment("surefoot/Slalom-v0", {"gust": 0.12}),
    )
    log = surefoot.rollout(improved, stormy, 60, seed=2).played
    assert surefoot.improve(improved, rollouts=log, seed=2).agent.identity == improved.identity


def measured(*rounds):
    """Rounds of 200 episodes. The failures run out of time, and the successes take about so many steps."""
    rng, schema = np.random.default_rng(0), Schema(observation_names=("x",), action_names=("u",))

    def episode(won, steps):
        frames = rng.random((steps + rng.integers(5) if won else 30, 1))
        return Episode("", frames, frames, Outcome.SUCCESS if won else Outcome.TIMEOUT)

    return [
        Round(
            plays,
            200,
            wins / 200,
            None,
            None,
            Episodes([episode(i < wins, steps) for i in range(200)], schema),
        )
        for plays, wins, steps in rounds
    ]


@pytest.mark.parametrize(
    ("given", "later", "kept"),
    [
        (100, [("choosing", 90, 20), ("choosing", 100, 20)], 0),
        (100, [("exploring", 190, 20), ("choosing", 99, 20)], 0),
        (100, [("choosing", 180, 20), ("choosing", 178, 20)], 2),
        (100, [("choosing", 180, 20), ("choosing", 120, 20)], 1),
        (100, [("choosing", 112, 20)], 0),
        (100, [("choosing", 117, 20), ("choosing", 118, 20), ("choosing", 119, 20)], 3),
        (190, [("choosing", 192, 10)], 1),
        (190, [("choosing", 186, 10)], 0),
        (100, [("choosing", 101, 10)], 0),
    ],
)
def test_an_agent_is_kept_only_if_it_is_shown_to_succeed_more_or_as_often_and_sooner(given, later, kept):
    history = measured(("as given", given, 20), *later)
    assert keep(history, surefoot.ImproveConfig())[0] is history[kept]


def test_with_no_gain_it_says_so_and_hands_back_the_same_agent(agent):
    calm = surefoot.Environment("surefoot/Slalom-v0", {"gust": 0})
    result = surefoot.improve(agent, calm, 13)
    assert (result.episodes_used, result.improved, result.success_before) == (13, False, 1)
    assert result.verdict.startswith("No gain")
    assert result.agent.identity == agent.identity


def test_a_budget_too_small_is_refused(agent, slalom):
    with pytest.raises(SurefootError, match="at least 12"):
        surefoot.improve(agent, slalom, 5)
