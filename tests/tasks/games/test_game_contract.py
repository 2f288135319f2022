"""What every built-in game must do."""

from contextlib import closing

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from surefoot.base.errors import SurefootError
from surefoot.tasks.games.game import View, best_of, make_game
from surefoot.tasks.games.snake import Snake


@pytest.mark.filterwarnings("error")
def test_it_passes_the_checker(setting):
    with closing(make_game(*setting)) as game:
        check_env(game, skip_render_check=True)
        assert game.action_space.n == len(game.moves)


def test_a_used_game_replays_what_a_fresh_one_played(game, setting, play):
    with closing(make_game(*setting)) as fresh:
        episodes = {seed: play(fresh, seed, epsilon=0.5) for seed in range(6)}
    for seed, (observations, moves, _) in reversed(episodes.items()):
        observation = game.reset(seed=99)[0]
        for _ in range(seed % 3):  # abandon an episode, with a button held
            observation = game.step(observation["offered"].argmax())[0]
        replayed = [game.reset(seed=seed)[0], *(game.step(move)[0] for move in moves)]
        assert data_equivalence(replayed, observations, exact=True)


def test_observations_are_compact_and_well_scaled(game, play):
    for seed in range(4):
        for observation in play(game, seed, epsilon=0.5)[0]:
            assert observation in game.observation_space
            assert observation["state"].endswith(f"\nSteps left: {observation['steps_left'][0]:.0f}")
            assert len(observation["state"]) < 1000
            assert np.abs(observation["facts"]).max() < 20


def test_the_teacher_needs_only_the_observation(game, setting):
    never_played = make_game(*setting)
    for seed in range(4):
        observation, ended = game.reset(seed=seed)[0], False
        while not ended:
            chances = game.teach(observation)
            assert np.array_equal(never_played.teach(observation), chances)
            assert chances[observation["offered"] == 1].sum() == pytest.approx(1)
            observation, _, *endings, _ = game.step(chances.argmax())
            ended = any(endings)


def test_the_teacher_usually_wins(game, play):
    assert sum(play(game, seed)[2] for seed in range(20)) >= 16


def test_missing_the_deadline_truncates(setting):
    with closing(make_game(setting[0], setting[1] | {"deadline": 1})) as game:
        game.reset(seed=0)
        observation, *rest = game.step(0)
        assert rest == [0, False, True, {"is_success": False}]
        assert observation["steps_left"] == 0
        with pytest.raises(SurefootError, match="Call reset"):
            game.step(1)


@pytest.mark.parametrize("action", [-1, 4, 0.5, "left"])
def test_a_move_that_does_not_exist_is_refused(game, action):
    game.reset(seed=0)
    with pytest.raises(SurefootError, match=r"not offered here\. Play one of: 0 "):
        game.step(action)


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("surefoot/Maze-v0", {"size": 3}, "size: .* 5"),
        ("surefoot/Maze-v0", {"colour": "red"}, "colour"),
        ("surefoot/Snake-v0", {"size": 4, "food": 14}, "room for 13"),
        ("surefoot/Doom-v0", {"scenario": "deathmatch"}, "'basic' or 'predict_position'"),
        ("surefoot/Slalom-v0", {}, "is not a game"),
        ("no_such_module:Game-v0", {}, "no_such_module"),
    ],
)
def test_a_game_that_cannot_be_made_says_why(env, arguments, message):
    with pytest.raises(SurefootError, match=message):
        make_game(env, arguments)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"moves": ("up", "down")}, "alphabetical"),
        ({"fact_count": 2}, r"shape \(3, 2\)"),
        ({"fact_count": 1, "view": lambda _: View("", "abc", [[0]] * 3, [False] * 3)}, "offers no move"),
        ({"fact_count": 1, "view": lambda _: View("", "abc", [[np.nan]] * 3)}, "not finite"),
    ],
)
def test_a_mistake_in_a_subclass_is_named(members, message):
    with pytest.raises(SurefootError, match=message):
        type("Mistaken", (Snake,), members)().reset(seed=0)


def test_best_of_shares_ties_among_offered_moves():
    assert best_of([9, 2, 1, 2], {"offered": [0, 1, 1, 1]}).tolist() == [0, 0.5, 0, 0.5]
