from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table import SIZES, demonstrations

import surefoot
from surefoot.features.encoder import Encoder
from surefoot.features.features import Feature, compute
from surefoot.features.preset import Preset
from surefoot.features.scene import find_scene
from surefoot.learning.imitation import Demonstrations


def scene_of(episodes):
    return find_scene(episodes, Encoder.fit(episodes, Preset()).actions)


def changed(episodes, change):
    return episodes.holding(replace(e, observations=change(e.observations.copy(), e)) for e in episodes)


@settings(max_examples=25, deadline=None)
@given(
    st.permutations(list(SIZES)), st.sampled_from([1, 1000]), st.sampled_from([(0, 0, 0), (1.3, 0.7, 0.4)])
)
def test_the_parts_are_found_in_any_order_units_and_origin(order, unit, origin):
    first = dict(zip(order, np.cumsum([0, *map(SIZES.get, order)]).tolist(), strict=False))
    scene = scene_of(demonstrations(10, order=order, unit=unit, origin=origin))
    assert (scene.hand, scene.objects, scene.goals) == (first["hand"], (first["block"],), (first["mark"],))
    assert scene.grippers == (first["fingers"],)
    assert scene.repeats == tuple(first["last"] + i for i in range(3))
    assert set(scene.derived) == {first[part] + i for part in ("speed", "reach") for i in range(3)}


def test_a_goal_may_share_a_coordinate_with_its_object():
    def in_line(seen, _):
        seen[:, 3] = seen[:, 6]
        return seen

    assert scene_of(changed(demonstrations(10, order=("hand", "block", "mark")), in_line)).goals == (6,)


def test_inspect_says_what_it_found(shell, tmp_path):
    surefoot.write(demonstrations(10), tmp_path / "data")
    said = shell.json("inspect", tmp_path / "data")
    assert said["action_roles"] == ["rate", "rate", "rate", "gripper"]
    assert {kind: said["scene"][kind] for kind in ("hand", "objects", "orientations", "goals")} == {
        "hand": ["obs[0] to obs[2]"],
        "objects": ["obs[4] to obs[6]"],
        "orientations": ["obs[7] to obs[10]"],
        "goals": ["obs[11] to obs[13]"],
    }


@pytest.mark.parametrize("name", ["so101_bimanual_desk_v30", "unitree_g1_bottle_v21", "reachy2_apple_v20"])
def test_joints_are_no_points(public_data, name):
    assert not scene_of(surefoot.read(public_data / name)).points


def test_the_last_command_in_the_observation_does_not_make_rates_positions():
    def echoing(seen, episode):
        seen[1:, 3:] = episode.actions[:-1]
        return seen

    episodes = changed(demonstrations(10, order=("hand", "turn")), echoing)
    assert surefoot.inspect(episodes).actions == "rates"


def test_the_features_do_not_turn_on_where_the_room_has_its_origin():
    here, there = (
        Encoder.fit(episodes, Preset()).state_inputs(episodes.observed(np.arange(100)))
        for episodes in (demonstrations(10), demonstrations(10, origin=(3, -2, 1)))
    )
    assert there == pytest.approx(here, abs=1e-2)


def test_a_length_and_a_unit():
    feature, seen = Feature(columns=(0, 1), point=(1, 1), length=True, unit=2), np.array([[4.0, -3.0]])
    assert compute((feature, Feature(columns=(1,))), seen, seen).tolist() == [[2.5, -3]]


@pytest.fixture(scope="module")
def taught():
    episodes = demonstrations(10)
    return Encoder.fit(episodes, Preset()).relations, Demonstrations(episodes, 40, 0).batch(np.arange(200))


def test_a_mirror_turns_the_commands_with_the_scene(taught):
    relations, batch = taught
    mirrored = relations.mirrored(batch, np.random.default_rng(0))
    before, after = (
        b["state"][:, 11:14] - b["state"][:, :3] - relations.settled[2] for b in (batch, mirrored)
    )
    signs = np.sign(before * after)
    assert np.abs(after) == pytest.approx(np.abs(before), abs=1e-5)
    assert [set(axis) for axis in signs.T] == [{-1, 1}, {-1, 1}, {1}]
    assert mirrored["chunks"][..., :3] == pytest.approx(batch["chunks"][..., :3] * signs[:, None])


def test_a_nudges_chunk_undoes_it(taught):
    relations, batch = taught
    nudged = relations.nudged(batch, np.random.default_rng(0))
    shifts = nudged["state"] - batch["state"]
    assert np.abs(shifts[:, :3]).mean() > 1e-3
    assert not shifts[:, 11:14].any()
    undone = 0.02 * (nudged["chunks"] - batch["chunks"]).sum(axis=1)[:, :3]
    assert undone == pytest.approx(-shifts[:, :3], rel=0.05, abs=1e-5)
