import re

import numpy as np
import pytest

from surefoot.base.errors import SurefootError
from surefoot.tasks.games.carving import carve, spread
from surefoot.tasks.games.grid import COMPASS, beyond, symmetric_key
from surefoot.tasks.games.maze import Maze
from surefoot.tasks.games.trail import may_lead_to, read_cell, read_trail


def plan_of(size, seed, straightness=0):
    return carve(size, straightness, np.random.default_rng(seed))


def distances(passages, origin):
    found = {origin: -1}
    for cell, previous in spread(passages, origin):
        found[cell] = found[previous] + 1
    return found


def position(observation):
    return read_cell(re.search(r"At (\d+,\d+)", observation["state"])[1])


@pytest.mark.parametrize(("size", "rooms"), [(5, 4), (8, 9), (9, 16), (16, 49)])
def test_a_maze_is_a_tree_whose_longest_path_joins_start_and_goal(size, rooms):
    for seed in range(5):
        passages, start, goal = plan_of(size, seed)
        assert len(passages) == len(distances(passages, start)) == 2 * rooms - 1
        assert sum(x % 2 and y % 2 for x, y in passages) == rooms
        assert max(map(max, passages)) < size - 1
        longest = max(max(distances(passages, cell).values()) for cell in passages)
        assert distances(passages, start)[goal] == longest


def test_corridors_turn_less_than_trees():
    def corners(straightness):
        pairs = [cells for cells in plan_of(50, 0, straightness).passages.values() if len(cells) == 2]
        return sum(a[0] != b[0] and a[1] != b[1] for a, b in pairs)

    assert corners(0.88) < corners(0) / 2


@pytest.mark.parametrize("seed", range(20))
def test_play_follows_a_naive_reading_of_the_rules(seed, play):
    passages, cell, goal = plan_of(12, seed)
    observations, moves, won = play(Maze(size=12, deadline=120), seed, epsilon=0.7)
    tried, walked, left, headings = set(), {cell}, 120, list(COMPASS.values())

    def untried(cell):
        return [(cell, beyond(cell, heading)) not in tried for heading in headings]

    for move, before, after in zip(moves, observations, observations[1:], strict=False):
        assert position(before) == cell
        assert before["offered"].tolist() == untried(cell)
        target, left = beyond(cell, headings[move]), left - 1
        tried.add((cell, target))
        if target in passages:
            tried.add((target, cell))
            walked.add(cell := target)
        far = distances(passages, cell)
        nearest = min(far[other] for other in walked if any(untried(other)))
        left, cell = left - min(nearest, left), position(after)
        assert far[cell] == min(nearest, before["steps_left"][0] - 1)
        assert after["steps_left"] == left
        trail = read_trail(after["state"].split("\n")[1].removeprefix("Trail:"))
        assert {cell, *trail} == walked
    assert won == (cell == goal)


def test_each_row_of_facts_is_the_text_window_turned_to_face_its_move(play):
    for observation in play(Maze(size=16, deadline=60), 3, epsilon=0.3)[0]:
        marks = np.array([row.split() for row in observation["state"].split("\n")[5:10]])
        for facts, quarter_turns in zip(observation["facts"], [1, 0, 2, 3], strict=True):
            turned = np.rot90(marks, quarter_turns)
            expected = np.stack([np.isin(turned, list(kind)) for kind in ("#x", "o@", "G")], axis=-1)
            assert np.array_equal(facts[:75].reshape(5, 5, 3), expected)


def test_the_windings_are_the_angle_that_the_way_from_the_start_sweeps_round_the_goal(play):
    maze = Maze(size=16, deadline=160)
    passages, start, goal = maze.plan(3)
    before = dict(spread(passages, start))
    for observation in play(maze, 3, epsilon=0.3)[0][:-1]:
        way = [position(observation)]
        while way[0] != start:
            way.insert(0, before[way[0]])
        x, y = (np.array(way) - goal).T
        turns = np.unwrap(np.arctan2(y, x)) / (2 * np.pi)
        assert observation["facts"][0, -2:] == pytest.approx(turns[-1] - [turns[0], turns[-41:][0]], abs=1e-5)


def test_a_bump_costs_an_attempt_and_is_not_offered_again():
    maze = Maze()
    before = maze.reset(seed=0)[0]
    wall = next(move for move, text in enumerate(before["descriptions"]) if text.endswith("wall"))
    after = maze.step(wall)[0]
    assert (position(after), after["steps_left"]) == (position(before), 31)
    assert wall not in {maze.action_space.sample() for _ in range(50)}
    with pytest.raises(SurefootError, match="not offered"):
        maze.step(wall)


def test_a_trail_across_the_maze_cuts_off_one_side():
    region = may_lead_to((5, 1), read_trail("3,1 S4"), last_room=5)
    assert region == {(5, y) for y in range(1, 6)} | {(4, 1), (4, 3), (4, 5)}


def test_a_key_ignores_rotation_and_reflection_only():
    picture = np.arange(9).reshape(3, 3)
    keys = {symmetric_key(np.rot90(side, turn)) for side in (picture, picture[::-1]) for turn in range(4)}
    assert keys == {symmetric_key(picture)} != {symmetric_key(picture[[1, 0, 2]])}


def test_mazes_with_one_layout_are_equally_long():
    maze, lengths = Maze(), {}
    for seed in range(300):
        passages, start, goal = plan_of(8, seed)
        assert position(maze.reset(seed=seed)[0]) == start
        lengths.setdefault(maze.layout(seed), set()).add(distances(passages, start)[goal])
    assert 20 < len(lengths) <= 26
    assert all(len(found) == 1 for found in lengths.values())
