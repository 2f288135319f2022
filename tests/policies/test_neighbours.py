"""The compiled parts of the kernel head, beside plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.base.draws import Draws
from surefoot.features.features import Feature, compute, into_frame, wrap
from surefoot.policies.neighbours import build_tree, sketch_basis, tree_order
from surefoot.policies.routes import draw_plans

SEEDS = st.integers(0, 2**32)


def mean_plan(points, query, table, starts, lengths, length, reach, most, tags=None, held=(), absent=None):
    """One draw, through the head's own entry point. Untagged frames all take one route."""
    basis, count = sketch_basis(points), len(points)
    order = tree_order(points, basis)
    tree = build_tree(points[order], basis, None if absent is None else np.flatnonzero(absent[order]))
    tags, none = np.full(count, -1) if tags is None else tags, np.zeros((count, 1), np.float32)
    frames = tuple(values[order] for values in (tags, none, none, starts, lengths))
    plans = np.empty((1, 1, length * table.shape[1]), np.float32)
    settings = np.ones(points.shape[1]), int(tags.max()) + 1, reach, min(most, count), 1.0, True
    asked = query[None], np.array(held, np.int64), np.full((1, 1, 2), 0.5)
    draw_plans(
        tuple(tree), frames, *settings, table, *asked, plans, np.empty((1, 1, 0)), np.empty((1, 1), int)
    )
    return plans.reshape(length, -1)


def shares(points, query, reach, most, **others):
    """The share of each point in a draw: its plan is a 1 in a column of its own."""
    rows = np.arange(len(points))
    return mean_plan(
        points, query, np.eye(len(rows), dtype="f4"), rows, 0 * rows + 1, 1, reach, most, **others
    )[0]


@given(
    st.integers(1, 500), st.sampled_from([1, 2, 3, 12, 33, 70]), st.floats(0, 3), st.integers(1, 300), SEEDS
)
def test_the_search_finds_and_weighs_what_a_plain_one_does(count, size, reach, most, seed):
    rng = np.random.default_rng(seed)
    *points, query = (rng.normal(size=(count + 1, size)) / np.arange(1, size + 1) + 9).astype(np.float32)
    tags, absent = rng.integers(2, size=count), rng.random(count) < 0.2
    absent[0] = False
    squares = np.where(
        (tags == tags[0]) & ~absent, np.square(points - query.astype(float)).sum(axis=1), np.inf
    )
    nearest = np.argsort(squares)[: np.clip((squares < reach**2).sum(), 1, most)]
    expected = np.zeros(count)
    expected[nearest] = np.exp((squares.min() - squares[nearest]) / 2)
    found = shares(np.array(points), query, reach, most, tags=tags, held=tags[:1], absent=absent)
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-4)


@pytest.mark.parametrize("most", [1, 5, 64, 150])
@pytest.mark.parametrize("distance", [0, 1])
def test_ties_keep_to_the_number_of_neighbours(most, distance):
    points = np.repeat(np.float32([[distance, 0], [2, 0]]), 200, axis=0)
    found = shares(points, np.zeros(2, np.float32), 3.0, most)
    assert (np.count_nonzero(found[:200]), np.count_nonzero(found[200:])) == (most, 0)


@pytest.mark.parametrize("far", [1e6, 3e38, -3e38, np.nan])
def test_any_query_gets_a_recorded_plan(far):
    found = shares(np.float32([[0, 0], [1, 1]]), np.float32([far, far]), 3.0, 2)
    assert sorted(found) == [0, 1]


def test_more_tags_than_neighbours():
    found = shares(np.arange(300, dtype=np.float32)[:, None], np.float32([299]), 0.5, 2, tags=np.arange(300))
    assert found.argmax() == 299


@given(st.integers(1, 11), st.integers(1, 20), st.integers(1, 5), SEEDS)
def test_a_mean_plan_leaves_out_the_steps_past_an_episodes_end(count, length, width, seed):
    rng = np.random.default_rng(seed)
    table, starts = rng.normal(size=(30, width)).astype(np.float32), rng.integers(30, size=count)
    steps = np.minimum(np.arange(length), 29 - starts.min())
    expected = [table[(starts + step)[starts + step < 30]].mean(axis=0) for step in steps]
    here = np.zeros((count, 1), np.float32)
    found = mean_plan(here, here[0], table, starts, 30 - starts, length, 3.0, count)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_features_are_what_their_fields_say():
    now, before = np.random.default_rng(0).normal(0, 3, (2, 9, 5)).astype(np.float32)
    change = now[:, :2] - now[:, 2:4] - before[:, :2] + before[:, 2:4]
    expected = {
        Feature(columns=(3, 0), point=(1, 2)): now[:, [3, 0]] - [1, 2],
        Feature(columns=(0, 1), minus=(2, 3), change=True, frame=4): into_frame(change, now[:, 4]),
        Feature(columns=(3, 4), angle=True): np.c_[np.sin(now[:, 3:]), np.cos(now[:, 3:])],
        Feature(columns=(4,), point=(1,), angle=True, squash=2): np.tanh(wrap(now[:, 4:] - 1) / 2),
    }
    np.testing.assert_allclose(
        compute(tuple(expected), now, before), np.hstack([*expected.values()]), atol=1e-5
    )
    with pytest.raises(IndexError):
        compute(tuple(expected), now[:, :4], before[:, :4])


def test_draws_are_splitmix64():
    """The reference generator's first outputs from a state of 0, which the empty purpose leaves as it is."""
    reference = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    drawn = Draws(np.zeros(2, np.uint64)).uniform("", 3)
    assert drawn.tolist() == [[((bits >> 12) + 0.5) / 2**52 for bits in reference]] * 2
