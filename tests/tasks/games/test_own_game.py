"""The game in docs/own-game.md, run from the page's text."""

import json
import sys

import gymnasium as gym
import numpy as np
import pytest
from guides import block
from gymnasium.utils.env_checker import check_env
from typer.testing import CliRunner

import surefoot
from surefoot.cli import main
from surefoot.tasks.games.cases import check_splits
from surefoot.tasks.games.cohorts import cohort_of
from surefoot.tasks.games.game import make_game

PAGE = "own-game.md"


@pytest.fixture(autouse=True)
def saved_game(tmp_path, monkeypatch):
    (tmp_path / "nim.py").write_text(block(PAGE, "python"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("nim", None)
    gym.registry.pop("Nim-v0", None)


def test_the_game_is_sound_and_its_teacher_beats_random_play(play):
    game, cases = make_game("nim:Nim-v0"), cohort_of("nim:Nim-v0", {}, 140)
    check_env(game, skip_render_check=True)
    check_splits(cases)
    assert all(f"Stones: {case.layout}\n" in game.reset(seed=case.seed)[0]["state"] for case in cases)
    taught, random = (sum(play(game, case.seed, epsilon)[2] for case in cases) for epsilon in (0, 1))
    assert taught > 110 > 50 > random


def test_the_commands_train_a_model_that_plays_it():
    commands = [line.split()[1:] for line in block(PAGE, "sh").splitlines() if line.startswith("surefoot ")]
    assert [words[0] for words in commands] == ["cases", "record", "train", "rollout"]
    for words in commands:
        result = CliRunner().invoke(
            main, [*words, "--json", *(["--steps", "50"] if "train" in words else [])]
        )
        assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["success_rate"] > 0.5


@pytest.mark.parametrize("where", ["start", "play"])
def test_a_game_that_raises_costs_one_episode_and_is_no_loss(where, monkeypatch):
    cases, nim = cohort_of("nim:Nim-v0", {}, 14), sys.modules["nim"].Nim
    sound, works = surefoot.record(cases=cases, workers=1), getattr(nim, where)

    def fragile(self, *move):
        if self.np_random_seed == cases[2].seed:
            raise OSError("the board fell over")
        return works(self, *move)

    monkeypatch.setattr(nim, where, fragile)
    result = surefoot.rollout(surefoot.Agent.of_game(), cases=cases, workers=1)
    assert (result.episodes, result.faults) == (14, 1)
    assert "the board fell over" in result.fault_causes[0]
    assert result.success_rate == np.delete(sound.succeeded, 2).mean()
    surefoot.write(result.played, "kept")
    assert surefoot.validate("kept")["episodes"] == 13


def test_a_file_of_cases_imports_no_module_unasked(tmp_path):
    (tmp_path / "stranger.py").write_text("raise AssertionError('it was imported')")
    surefoot.write_cases([cohort_of("nim:Nim-v0", {}, 4)[0].but(env="stranger:Nim-v0")], "cases.jsonl")
    with pytest.raises(surefoot.SurefootError, match="would import the module 'stranger'"):
        surefoot.record(cases="cases.jsonl")


@pytest.mark.parametrize(
    ("member", "value", "message"),
    [
        ("fact_count", 10**9, "10,000 facts"),
        ("moves", tuple(f"m{number:04}" for number in range(1001)), "1,000 moves"),
        ("view", lambda _: surefoot.View("x" * 10**7, "abc", np.zeros((3, 5))), "65,536 characters"),
    ],
)
def test_a_game_past_a_limit_is_refused(member, value, message, monkeypatch):
    monkeypatch.setattr(type(make_game("nim:Nim-v0")), member, value)
    with pytest.raises(surefoot.SurefootError, match=message):
        make_game("nim:Nim-v0").reset(seed=0)
