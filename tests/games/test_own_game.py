"""The game in docs/own-game.md, run from the page's text."""

import re
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from surefoot.tasks.games.cases import check_splits
from surefoot.tasks.games.cohorts import cohort_of
from surefoot.tasks.games.game import make_game

PAGE = (Path(__file__).parents[2] / "docs" / "own-game.md").read_text(encoding="utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def saved_game(tmp_path, monkeypatch):
    (tmp_path / "nim.py").write_text(block("python"))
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
