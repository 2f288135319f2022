"""Success, aborts and interventions, as environments report them."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import Environment, Outcome, SurefootError
from surefoot.episodes.origins import Origin

UNCLEAR = ["False", "True", np.nan, -1, 2, 0.001, {"task": False}, None, [False], np.zeros(2), np.str_("1")]
KINDS = [bool, int, float, np.bool_, np.uint8, np.float32, np.array, lambda x: np.full(1, x), torch.tensor]


class Teller(gym.Env):
    """Gives `info` at its third step of five, and `usual` at the others."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))
    metadata = {"seed_per_copy": True, "render_modes": []}  # noqa: RUF012
    info, usual, steps = {}, {}, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.np_random.random(1), {}

    def step(self, action):
        self.time, Teller.steps = self.time + 1, Teller.steps + 1
        return np.zeros(1), 0.0, False, False, self.info if self.time == 3 else self.usual


class Tellers(gym.vector.SyncVectorEnv):
    """Keeps every value as it was given."""

    def __init__(self, num_envs, max_episode_steps):
        super().__init__([Teller] * num_envs)

    def _add_info(self, infos, info, row):
        for key, value in info.items():
            if key == "task":
                infos[key] = self._add_info(infos.get(key, {}), value, row)
            else:
                infos.setdefault(key, np.full(self.num_envs, None))[row] = value
        return infos


gym.register("Teller-v0", Teller, max_episode_steps=5)
gym.register("Tellers-v0", Teller, vector_entry_point=Tellers, max_episode_steps=5)
both = pytest.mark.parametrize("id", ["Teller-v0", "Tellers-v0"])


def still(seen):
    return np.zeros((8, 1))


def play(id, info, usual=None, **how):
    Teller.info, Teller.usual, Teller.steps = info, usual or {}, 0
    return surefoot.rollout(surefoot.wrap(still), Environment(id, **how), 3)


@both
@pytest.mark.parametrize("key", ["is_success", "success", "is_abort"])
@pytest.mark.parametrize("value", UNCLEAR, ids=repr)
def test_what_is_neither_true_nor_false_ends_the_run_at_once(id, key, value):
    with pytest.raises(SurefootError, match=rf'^The environment\'s info\["{key}"\] is .*True or False'):
        play(id, {key: value})
    assert Teller.steps <= 9


@given(
    st.floats().filter(lambda number: number not in (0, 1)), st.sampled_from([float, np.float64, np.array])
)
def test_no_other_number_is_a_success(number, kind):
    with pytest.raises(SurefootError, match="neither true nor false"):
        play("Teller-v0", {"is_success": kind(number)})


@both
@pytest.mark.parametrize("key", ["is_success", "success"])
@pytest.mark.parametrize("kind", KINDS)
def test_booleans_and_exact_numbers_are_read(id, key, kind):
    assert [play(id, {key: kind(won)}, {key: kind(False)}).success_rate for won in (False, True)] == [0, 1]


@both
def test_is_success_comes_before_success(id):
    assert play(id, {"is_success": False, "success": 0.5}).success_rate == 0


@both
def test_an_abort_has_no_outcome(id):
    with pytest.raises(SurefootError, match="All 3 episodes were aborted"):
        play(id, {"is_success": False, "is_abort": np.float32(1)})


@both
@pytest.mark.parametrize("info", [{"task": {"done": True}}, {"task.done": 1}])
def test_another_key_can_be_named_and_is_replayed(id, info, tmp_path):
    result = play(id, info | {"is_success": "no"}, success_key="task.done")
    surefoot.write(result.played, tmp_path / "played")
    assert (result.success_rate, surefoot.replay(tmp_path / "played").mismatches) == (1, 0)
    assert Environment(id, success_key="task.done").identity != Environment(id).identity


def test_the_usual_key_changes_no_stored_hash():
    assert Origin(env="A-v0").model_dump_json() == '{"env":"A-v0","arguments":{}}'


def test_the_command_line_names_the_key_and_the_fix(shell, agent, tmp_path):
    def nested():
        env = gym.make("surefoot/Slalom-v0")
        step = env.step
        env.step = lambda action: (
            *(five := step(action))[:4],
            {"is_success": {"task": five[4]["is_success"]}},
        )
        return env

    gym.register("Nested-v0", nested)
    agent.but(executor="track").save(tmp_path / "agent")
    words = "rollout", tmp_path / "agent", "--env", "Nested-v0", "--episodes", 2
    assert "--success-key is_success.task" in " ".join(shell.refusal(*words).split())
    assert shell.json(*words, "--success-key", "is_success.task")["success_rate"] == 1
    assert 'never set info["won"]' in " ".join(shell.refusal(*words, "--success-key", "won").split())


def test_a_game_is_held_to_the_same(shell, tmp_path):
    class Wordy(gym.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"is_success": "False"}

    gym.register("Wordy-v0", lambda: Wordy(gym.make("surefoot/Maze-v0")))
    shell.json("cases", "--env", "Wordy-v0", "--count", 7, "--out", tmp_path / "cases")
    assert "'False'" in shell.refusal("record", "--cases", tmp_path / "cases", "--out", tmp_path / "out")


@pytest.mark.parametrize("verdict", ["False", float("nan")])
def test_so_is_what_its_play_returns(monkeypatch, verdict):
    cases = surefoot.cases(env="surefoot/Maze-v0", count=7)
    monkeypatch.setattr("surefoot.tasks.games.maze.Maze.play", lambda game, move: verdict)
    with pytest.raises(surefoot.SurefootError, match="is_success"):
        surefoot.record(cases=cases, workers=1)


@both
@pytest.mark.parametrize("key", ["intervention", "is_intervention"])
def test_a_rescued_episode_is_the_policys_failure(id, key):
    result = play(id, {key: True, "is_success": True}, {key: False})
    assert result.success_rate == 0
    assert [episode.interventions.tolist() for episode in result.played] == [[False, False, True]] * 3
    alone = play(id, {key: None, "is_success": True}, {key: False}).played[0]
    assert (alone.outcome, alone.interventions) == (Outcome.SUCCESS, None)
