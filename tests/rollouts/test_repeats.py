"""Environments that ignore their seed, and episodes that repeat each other."""

import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import Environment, Episode, Episodes, Outcome
from surefoot.base.statistics import difference, wilson
from surefoot.episodes.model import Schema

_UNSEEDED = itertools.count()


class Toss(gym.Env):
    """Succeeds at its third step if its start is under a half. `start` and `noise` say what draws each."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, start="seed", noise=None, hidden=False):
        self.start, self.noise, self.hidden, self.own = start, noise, hidden, np.random.default_rng(3)

    def draw(self, source):
        return {
            None: lambda: 0.25,
            "seed": self.np_random.random,
            "constructor": self.own.random,
            "clock": lambda: np.random.default_rng(next(_UNSEEDED)).random(),
            "three": lambda: self.np_random.integers(3) / 3,
        }[source]()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.luck, self.time = self.draw(self.start), 0
        return np.array([0 if self.hidden else self.luck]), {}

    def step(self, action):
        self.time += 1
        won = self.time == 3 and self.luck < 0.5
        return np.array([self.draw(self.noise)]), 0.0, False, False, {"is_success": won}


gym.register("Toss-v0", Toss, max_episode_steps=4)


def still(seen):
    return np.zeros((8, 1))


def play(episodes=50, workers=None, **how):
    return surefoot.rollout(surefoot.wrap(still), Environment("Toss-v0", how), episodes, workers=workers)


def test_identical_episodes_count_once():
    result = play(start=None)
    assert (result.success_rate, result.interval) == (1, wilson(1, 1))
    assert result.repeats == 49


def test_three_starts_are_three_trials():
    result = play(start="three")
    assert result.interval == pytest.approx(wilson(3 * result.success_rate, 3))


@pytest.mark.parametrize("how", [{}, {"start": "clock"}, {"start": None, "noise": "seed"}, {"hidden": True}])
def test_separate_trials_all_count(how):
    result = play(**how)
    assert result.interval == wilson(result.successes, 50)


@pytest.mark.parametrize("workers", [None, 2])
def test_one_that_seeds_itself_plays_the_episodes_of_its_users_own_loop(workers):
    result, own = play(60, workers, start="constructor"), gym.make("Toss-v0", start="constructor").unwrapped
    starts = [own.reset()[0] for _ in range(60)]
    np.testing.assert_allclose([episode.observations[0] for episode in result.played], starts, 1e-6)
    assert result.interval == wilson(sum(start[0] < 0.5 for start in starts), 60)
    assert surefoot.replay(result.played, workers).mismatches == 0


@pytest.mark.parametrize(
    ("how", "paired"),
    [({"noise": "seed"}, True), ({"start": "clock"}, False), ({"noise": "clock"}, False)],
)
def test_a_sweep_pairs_only_what_the_seed_fixes(how, paired):
    result = surefoot.sweep(surefoot.wrap(still), Environment("Toss-v0", how), 50, [1, 4])
    (other,) = (row for row in result.rows if row is not result.best)
    assert other.difference_interval == difference(other.succeeded, result.best.succeeded, paired)
    assert (other.paired, "not paired" in " ".join(result.notes())) == (paired, not paired)


def test_the_commands_and_their_pages_say_so(shell, agent, tmp_path):
    class Fixed(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=0)

    gym.register("Fixed-v0", lambda: Fixed(gym.make("surefoot/Slalom-v0")))
    (tmp_path / "steady.py").write_text("import numpy\ndef policy(seen): return numpy.zeros((8, 2))")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        shell.json("wrap", "steady:policy", "--out", tmp_path / "agent")
        words = tmp_path / "agent", "--env", "Fixed-v0", "--episodes", 6, "--deadline", 9
        for command, *more in (["rollout"], ["sweep", "--horizon", "1,4"]):
            page = tmp_path / f"{command}.html"
            said = " ".join(shell.run(command, *words, *more, "--report", page).stdout.split())
            for text in said, page.read_text():
                assert "5 of 6 episodes are identical" in text
                assert "79.3" in text
        low, high = shell.json("sweep", *words, "--horizon", "1,4")["rows"][0]["difference_interval"]
    assert (low, high) == pytest.approx((-0.7935, 0.7935), abs=1e-4)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_distinct_keeps_the_first_of_each_kind_despite_rounding(kinds):
    from surefoot.rollouts.repeats import distinct

    def episode(index, kind):
        frames = np.random.default_rng(kind).random((4, 2)) + 1e-7 * (index % 3)
        return Episode(str(index), frames[:, :1], frames[:, 1:], Outcome.SUCCESS)

    items = [episode(*pair) for pair in enumerate(kinds)]
    aborted = [replace(items[0], name="aborted", outcome=Outcome.ABORT)] * 2
    kept = distinct(Episodes((*aborted, *items), Schema(observation_names=("x",), action_names=("u",))))
    assert [e.name for e in kept] == ["aborted"] * 2 + [str(kinds.index(k)) for k in dict.fromkeys(kinds)]
