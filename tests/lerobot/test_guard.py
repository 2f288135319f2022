"""A real ACT, with random weights and an arm's statistics, is guarded and wired by those alone."""

import json

import numpy as np
import pytest
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import make_pre_post_processors
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from named_arm import JOINTS, REST, Arm, demonstrations, first_command

import surefoot
from surefoot import Environment, SurefootError

STATE, SCENE = "observation.state", "observation.environment_state"


def act_of(recorded, folder):
    """ACT needs a camera or a scene, so the scene is one number that is always 1."""
    columns = {STATE: recorded.observations, SCENE: np.ones((2, 1), np.float32), "action": recorded.actions}
    kinds = {STATE: FeatureType.STATE, SCENE: FeatureType.ENV, "action": FeatureType.ACTION}
    features = {name: PolicyFeature(kinds[name], values.shape[1:]) for name, values in columns.items()}
    config = ACTConfig(
        output_features={"action": features.pop("action")},
        input_features=features,
        device="cpu",
        **{"chunk_size": 8, "n_action_steps": 8, "dim_model": 16, "dim_feedforward": 16, "use_vae": False},
    )
    statistics = {
        name: {kind: getattr(values, kind)(axis=0) for kind in ("min", "max", "mean", "std")}
        for name, values in columns.items()
    }
    for part in ACTPolicy(config), *make_pre_post_processors(config, dataset_stats=statistics):
        part.save_pretrained(folder / "policy")
    return folder / "policy"


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """With the description of its dataset on the disk, as after lerobot-train."""
    folder = tmp_path_factory.mktemp("act")
    policy, joints = act_of(demonstrations(), folder), {"dtype": "float32", "shape": [4], "names": JOINTS}
    features = {STATE: joints, SCENE: {"dtype": "float32", "shape": [1], "names": ["lamp"]}, "action": joints}
    (folder / "data/meta").mkdir(parents=True)
    info = {"codebase_version": "v3.0", "fps": 30, "features": features, "data_path": "data/{episode_index}"}
    (folder / "data/meta/info.json").write_text(json.dumps(info))
    run = {"dataset": {"repo_id": "local/arm", "root": str(folder / "data")}}
    (policy / "train_config.json").write_text(json.dumps(run))
    return policy


@pytest.fixture
def lit(monkeypatch):
    seen = Arm.seen
    monkeypatch.setattr(Arm, "seen", lambda arm: seen(arm) | {SCENE: np.ones(1, np.float32)})
    monkeypatch.setattr(Arm, "sent", [])


def test_a_real_arms_statistics_refuse_and_ease(public_data, tmp_path):
    recorded = surefoot.read(public_data / "so101_bimanual_desk_v30", embed=False)
    agent, pose = surefoot.wrap(act_of(recorded, tmp_path)), recorded[0].observations[0]

    def command(state):
        return first_command(agent, {STATE: np.float32(state), SCENE: np.ones(1, np.float32)})

    assert all(np.isfinite(command(state)).all() for state in recorded.observations[::500])
    parked = np.where(np.arange(12) == 4, -150, pose)
    assert 0 < command(parked)[4] + 150 < 1.5 * np.abs(recorded.actions - recorded.observations)[:, 4].max()
    misread = {"radians": np.radians(pose), "ticks": np.rint(2048 + 11.4 * pose), "zero": 0 * pose}
    for cause, state in (misread | {"sensor": np.r_[9999, pose[1:]]}).items():
        with pytest.raises(SurefootError, match=cause):
            command(state)


def test_a_dictionary_of_joints_is_read_by_name_and_guarded(named):
    joints = dict(zip(JOINTS, REST, strict=True)) | {"lamp": 1}
    expected = first_command(surefoot.wrap(named), {STATE: REST, SCENE: [1]})
    assert np.array_equal(first_command(surefoot.wrap(named), dict(sorted(joints.items()))), expected)
    assert np.abs(expected - REST).max() < 45
    with pytest.raises(SurefootError, match="radians"):
        first_command(surefoot.wrap(named), {name: np.radians(value) for name, value in joints.items()})


def test_a_robot_in_another_order_is_sent_the_same(named, lit):
    for order in JOINTS, JOINTS[::-1]:
        surefoot.rollout(surefoot.wrap(named), Environment("Arm-v0", {"order": order}, 3), 1)
    assert Arm.sent[:3] == Arm.sent[3:]


def test_a_robot_at_another_rate_is_refused(named, lit):
    with pytest.raises(SurefootError, match="30 steps a second"):
        surefoot.rollout(surefoot.wrap(named), Environment("Arm-v0", {"fps": 200}), 1)
