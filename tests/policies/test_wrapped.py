from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.agents.variation import vary
from surefoot.base.draws import Draws

STEADY = "import numpy as np\ndef plan(observation, task='0.1'):\n    return np.full((6, 2), float(task))\n"


@pytest.fixture
def source(tmp_path):
    file = tmp_path / f"policy_{tmp_path.name}.py"
    file.write_text(STEADY)
    return f"{file}:plan"


def test_a_saved_wrap_acts_without_ever_seeing_data(source, tmp_path):
    surefoot.wrap(source, task="0.25").save(tmp_path / "agent")
    agent = surefoot.load(tmp_path / "agent")
    agent.reset()
    assert [agent.act({"joints": [0, 1], "prompt": "go"}).tolist() for _ in range(7)] == [[0.25, 0.25]] * 7
    assert agent.live.agent.playing.horizon == 6


def test_it_is_shown_the_raw_observation_and_plays_in_workers(slalom):
    def with_picture():
        space = gym.spaces.Dict(
            q=gym.spaces.Box(-9, 9, (2,)), pixels=gym.spaces.Box(0, 255, (8, 8, 3), np.uint8)
        )
        picture = np.full((8, 8, 3), 7, np.uint8)
        return gym.wrappers.TransformObservation(
            gym.make(slalom.id), lambda q: {"q": q, "pixels": picture}, space
        )

    gym.register("WithPicture-v0", with_picture, max_episode_steps=4)
    agent = surefoot.wrap(lambda seen: [[seen["pixels"].mean() / 10, seen["q"][0] * 0]])
    played = surefoot.rollout(agent, "WithPicture-v0", 30, workers=2).played
    assert played.schema.observation_names == ("observation.q[0]", "observation.q[1]")
    np.testing.assert_allclose(played.actions, np.tile([0.7, 0], (120, 1)))


def test_a_forecaster_trained_on_its_rollouts_attaches(agent, gusty):
    def borrowed(observation):
        own.reset(seed=0)
        return own.decide(observation)

    own, wrapped = agent.but(horizon=8), surefoot.wrap(borrowed)
    critic = surefoot.train(surefoot.rollout(wrapped, gusty, 20).played, steps=10).critic
    attached = surefoot.attach(wrapped, critic)
    attached.reset()
    attached.act(gusty.example)
    assert 0 < attached.success_probability < 1


def test_an_agent_from_elsewhere_runs_nothing_until_its_source_is_wrapped_here(source, tmp_path, monkeypatch):
    surefoot.wrap(source).save(tmp_path / "agent")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another user"))
    with pytest.raises(SurefootError, match="have not wrapped"):
        surefoot.load(tmp_path / "agent")
    surefoot.wrap(source)
    assert surefoot.load(tmp_path / "agent").policy.reads_raw


def test_an_edited_policy_is_a_new_agent(source):
    before = surefoot.wrap(source).identity
    with open(source.rpartition(":")[0], "a") as file:  # noqa: PTH123
        file.write("# edited\n")
    assert surefoot.wrap(source).identity != before


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda _: np.full((4, 2), np.nan), "NaN"),
        (lambda _: np.zeros((4, 3)), "actions of 3 numbers, not 2"),
        (lambda _: None, "must give numbers"),
        (lambda _: {"action": 1}, "must give numbers"),
        (lambda _: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_bad_policy_is_named(slalom, policy, cause):
    with pytest.raises(SurefootError, match=cause):
        surefoot.rollout(surefoot.wrap(policy), slalom, 1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("nowhere.py:f", "does not exist"),
        ("math:pi", "not callable"),
        ("math:f", "Cannot import"),
        ("f", "Cannot wrap"),
    ],
)
def test_a_bad_source_is_refused(shell, tmp_path, source, cause):
    assert cause in shell.refusal("wrap", source, "--out", tmp_path / "agent")


def test_a_lambda_cannot_be_saved(tmp_path):
    with pytest.raises(SurefootError, match="Put it in a file"):
        surefoot.wrap(lambda _: [0, 0]).save(tmp_path / "agent")


def test_commands_keep_inside_the_action_space(slalom):
    assert surefoot.rollout(surefoot.wrap(lambda _: [[99, -99]]), slalom, 1).played.actions.max() == 1.5


def test_steering_needs_the_demonstrations(source, recordings):
    with pytest.raises(SurefootError, match="--data"):
        surefoot.wrap(source).but(executor="track")
    assert surefoot.wrap(source, data=recordings).but(executor="track", horizon=4).encoder.actions.plant


@pytest.mark.parametrize("kind", ["rates", "positions"])
def test_variation_adds_at_most_its_share_of_a_recorded_step(agent, kind):
    actions = agent.encoder.actions.but(kind=kind, low=(-9, -9), high=(9, 9))
    varied = vary(np.zeros((50, 16, 10, 2)), actions, 0.3, Draws.at(np.arange(50), 0))
    steps = np.diff(actions.travel(np.zeros((50, 2)), varied), axis=2, prepend=0)
    assert np.abs(steps).max(axis=(0, 1, 2)) == pytest.approx(0.3 * np.array(actions.step_size), rel=0.01)
    assert np.abs(np.diff(steps, axis=2)).max() < 1e-6


def test_deciding_a_chunk_at_a_time_plays_what_acting_does(wide_agent, slalom):
    episode, playing = (
        surefoot.rollout(wide_agent, slalom, 1, horizon=5).played[0],
        replace(wide_agent).but(horizon=5),
    )
    playing.reset(episode.seed)
    chunks = [playing.decide(episode.observations[step], step=step) for step in (0, 5, 10)]
    np.testing.assert_allclose(np.vstack(chunks), episode.actions[:15], atol=1e-6)
