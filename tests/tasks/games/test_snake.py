import re
from collections import Counter

import pytest
from scipy.stats import chisquare

from surefoot.tasks.games.grid import COMPASS, beyond
from surefoot.tasks.games.snake import Snake
from surefoot.tasks.games.trail import read_cell

LEFT, RIGHT, STRAIGHT = range(3)


def read(observation):
    *body, food = map(read_cell, re.findall(r"-?\d+,-?\d+", observation["state"]))
    return body, food


def test_it_starts_at_the_centre_heading_east_and_dies_at_the_wall():
    snake = Snake(food=9)
    observation = snake.reset(seed=0)[0]
    assert read(observation)[0] == [(4, 4), (3, 4), (2, 4)]
    assert [text.split(";")[0] for text in observation["descriptions"]] == ["north", "south", "east"]
    endings = [snake.step(STRAIGHT)[1:] for _ in range(4)]
    assert endings == [(0, ended, False, {"is_success": False}) for ended in (False, False, False, True)]


def test_the_cell_that_the_tail_leaves_is_free():
    snake = Snake()
    seed = next(seed for seed in range(999) if read(snake.reset(seed=seed)[0])[1] == (5, 4))
    assert snake.reset(seed=seed)[0]["descriptions"][STRAIGHT].endswith("food")
    assert len(read(snake.step(STRAIGHT)[0])[0]) == 4
    for _ in range(8):  # a body of four chases its tail round a square
        observation, _, terminated, *_ = snake.step(LEFT)
        assert not terminated
    assert observation["descriptions"][LEFT].endswith("free")


@pytest.mark.parametrize("seed", range(30))
def test_play_and_descriptions_follow_a_naive_reading_of_the_rules(seed, play):
    observations, moves, won = play(Snake(size=5, food=8), seed, epsilon=0.1)
    for step, move in enumerate(moves):
        (body, food), (after, next_food) = read(observations[step]), read(observations[step + 1])
        way, blocked, _, content = observations[step]["descriptions"][move].split("; ")
        head = beyond(body[0], COMPASS[way])
        assert after == [head, *(body if head == food else body[:-1])]
        crashed = head in after[1:] or not 0 <= min(head) <= max(head) < 5
        assert crashed == (content in ("wall", "body"))
        if step + 1 < len(moves):
            assert not crashed
            assert next_food not in after
            assert head == food or next_food == food
            fatal = [text.endswith(("wall", "body")) for text in observations[step + 1]["descriptions"]]
            assert fatal == [side in blocked for side in ("left", "right", "ahead")]
    assert won == (len(after) == 11)


def test_food_falls_evenly_on_free_cells():
    snake, firsts, seconds = Snake(size=4), Counter(), Counter()
    for seed in range(3000):
        food = read(snake.reset(seed=seed)[0])[1]
        firsts[food] += 1
        if food == (3, 2):
            seconds[read(snake.step(STRAIGHT)[0])[1]] += 1
    assert (len(firsts), len(seconds)) == (13, 12)
    assert min(chisquare(list(counts.values())).pvalue for counts in (firsts, seconds)) > 0.01
