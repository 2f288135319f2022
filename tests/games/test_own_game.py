"""The game in docs/own-game.md, run from the page's text."""

import json
import sys

import gymnasium as gym
import pytest
from guides import block
from gymnasium.utils.env_checker import check_env
from typer.testing import CliRunner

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
