from contextlib import closing

import numpy as np
import pytest

from surefoot.tasks.games.game import make_game

SETTINGS = {
    "maze": ("surefoot/Maze-v0", {}),
    "corridor": ("surefoot/Maze-v0", {"size": 15, "style": "corridor", "deadline": 160}),
    "snake": ("surefoot/Snake-v0", {}),
    "basic": ("surefoot/Doom-v0", {}),
    "predict": ("surefoot/Doom-v0", {"scenario": "predict_position"}),
}


@pytest.fixture(params=SETTINGS, scope="module")
def setting(request):
    if "Doom" in SETTINGS[request.param][0]:
        pytest.importorskip("vizdoom")
    return SETTINGS[request.param]


@pytest.fixture(scope="module")
def game(setting):
    with closing(make_game(*setting)) as game:
        yield game


@pytest.fixture(scope="session")
def play():
    """Play one episode with the teacher, exploring at this rate. Gives observations, moves and outcome."""

    def play(game, seed, epsilon=0.0):
        random, observations, moves = np.random.default_rng(seed), [game.reset(seed=seed)[0]], []
        while True:
            offered = observations[-1]["offered"]
            chances = (1 - epsilon) * game.teach(observations[-1]) + epsilon * offered / offered.sum()
            moves.append(random.choice(len(chances), p=chances))
            observation, _, terminated, truncated, info = game.step(moves[-1])
            observations.append(observation)
            if terminated or truncated:
                return observations, moves, info["is_success"]

    return play
