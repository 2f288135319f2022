"""The whole cycle, through the same functions, on a robot and on a game."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import Environment, ImproveConfig

pytestmark = pytest.mark.usefixtures("single_thread")


@dataclass(frozen=True)
class Task:
    """All that differs between the tasks."""

    id: str
    arguments: dict
    fitting: dict
    playing: dict  # so that it often fails
    swept: dict
    by_cases: bool = False

    def where(self, count, seed=0, counted="episodes"):
        """The keywords that play so many episodes."""
        if not self.by_cases:
            return {"env": Environment(self.id, self.arguments), counted: count, "seed": seed, "workers": 1}
        cases = surefoot.cases(env=self.id, arguments=self.arguments, count=count, seed=seed)
        return {"cases": cases, "seed": seed, "workers": 1} | (
            {"budget": count} if counted == "budget" else {}
        )


SNAKE = "surefoot/Snake-v0", {}, {"updates": 60}, {"epsilon": 0.6}, {"controllers": ["sample", "greedy"]}
TASKS = {
    "slalom": Task(
        "surefoot/Slalom-v0", {"gust": 0.1}, {"horizon": 8}, {"spread": 0.1}, {"horizons": [4, 8]}
    ),
    "snake": Task(*SNAKE),
    "snake's cases": Task(*SNAKE, by_cases=True),
}


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    return TASKS[request.param]


@pytest.fixture(scope="module")
def reopened(tmp_path_factory):
    def save(agent):
        agent.save(folder := tmp_path_factory.mktemp("cycle") / "agent")
        return surefoot.load(folder)

    return save


@pytest.fixture(scope="module")
def recorded(task):
    return surefoot.record(**task.where(30))


@pytest.fixture(scope="module")
def fitted(task, recorded, reopened):
    return reopened(surefoot.fit(recorded, device="cpu", **task.fitting).but(**task.playing))


@pytest.fixture(scope="module")
def played(task, fitted):
    return surefoot.rollout(fitted, **task.where(300, seed=1))


@pytest.fixture(scope="module")
def critic(played):
    return surefoot.train(played.played, steps=150, false_alarms=0.4, device="cpu").critic


def live(agent, task, episode):
    """What the agent does and says at each step, in a plain loop on that episode's start."""
    env, steps, over = gym.make(task.id, **task.arguments), [], False
    observation, _ = env.reset(seed=getattr(episode.origin, "seed", episode.seed))
    agent.reset(seed=episode.seed)
    while not over:
        steps.append((action := agent.act(observation), agent.success_probability, agent.alarm))
        observation, _, terminated, truncated, _ = env.step(action)
        over = terminated or truncated
    return zip(*steps, strict=True)


def test_what_is_recorded_is_stored_and_replays(recorded, tmp_path):
    surefoot.write(recorded, tmp_path / "recorded")
    assert surefoot.inspect(tmp_path / "recorded").episodes == 30
    assert surefoot.replay(tmp_path / "recorded", workers=1).mismatches == 0


def test_a_fitted_agent_plays_a_plain_loop_as_it_does_a_rollout(task, fitted, played):
    assert played.episodes == 300
    assert 0.15 < played.interval[0] < played.success_rate < played.interval[1] < 1
    episode = played.played[3]
    actions, odds, _ = live(fitted, task, episode)
    np.testing.assert_allclose(np.ravel(actions), episode.actions.ravel(), atol=1e-5)
    assert set(odds) == {None}


def test_a_sweep_pairs_its_settings_on_the_seeds_of_rollout(task, fitted):
    swept = surefoot.sweep(fitted, **task.where(20), **task.swept)
    assert [row.paired for row in swept.rows] == [True, True]
    [same] = (row for row in swept.rows if row.policy == fitted.identity)
    assert same.frames == surefoot.rollout(fitted, **task.where(20)).frames


def test_a_forecaster_states_the_odds_and_sounds_as_score_says(task, fitted, critic, reopened):
    agent = reopened(surefoot.attach(fitted, critic))
    new = surefoot.rollout(agent, **task.where(40, seed=2)).played
    new = new.holding(e for e in new if getattr(e.origin, "split", "test") == "test")
    scored = surefoot.score(critic, new)
    assert (scored.episodes, scored.left_out) == (len(new), 0)
    assert 0 < scored.brier < scored.prior_brier + 0.1

    _, odds, alarms = zip(*(live(agent, task, episode) for episode in new), strict=True)
    assert all(0 < each[0] < 1 for each in odds)
    sounded = np.array([each[-1] for each in alarms])
    assert sounded.any() or scored.plain_rate  # which only rises as the slalom goes on
    assert sounded[new.succeeded].mean() == pytest.approx(scored.alarm.false_alarms)
    assert sounded[~new.succeeded].mean() == pytest.approx(scored.alarm.recall)


def test_the_alarm_sounds_where_no_success_was_quick_enough(task, fitted, critic):
    agent = surefoot.attach(fitted, critic)
    agent.reset(seed=0, deadline=1)
    agent.act(gym.make(task.id, **task.arguments).reset(seed=0)[0])
    assert (agent.success_probability, agent.alarm) == (None, True)


def test_a_chooser_makes_another_agent(task, fitted, critic, reopened):
    agent = reopened(surefoot.attach(surefoot.attach(fitted, critic), critic, choose=True))
    result = surefoot.rollout(agent, **task.where(20))
    assert (result.faults, agent.valid_forecaster) == (0, None)
    assert agent.identity == result.policy != fitted.identity


def test_improve_keeps_to_its_budget_and_gives_a_forecaster(task, fitted, reopened, tmp_path):
    config = ImproveConfig(rounds=3, training={"steps": 20})
    result = surefoot.improve(fitted, **task.where(60, 3, "budget"), config=config, device="cpu")
    assert result.episodes_used == sum(each.episodes for each in result.rounds) == 60
    assert (result.rounds[0].plays, result.rounds[-1].plays) == ("as given", "choosing")
    agent = reopened(result.agent)
    assert (agent.identity != fitted.identity) == result.improved
    _, odds, _ = live(agent, task, result.rounds[0].played[0])
    assert 0 < odds[0] < 1
    surefoot.report(result, tmp_path / "report.html")


@pytest.mark.parametrize("task", ["snake"], indirect=True)
def test_the_least_budget_teaches_a_game_and_spares_its_test_layouts(task, fitted):
    result = surefoot.improve(fitted, task.id, 12, config=ImproveConfig(training={"steps": 2}), workers=1)
    splits = [[episode.case.split for episode in each.played] for each in result.rounds]
    assert splits == [["train", "train", "train", "dev"]] * 3
