"""No command leaps, and none is sent for an observation that cannot be the robot's."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from named_arm import JOINTS, LEAD, REACHED, REST, Arm, demonstrations, first_command, fitted

import surefoot
from surefoot import Environment, SurefootError
from surefoot.agents.storage import AgentSettings
from surefoot.base import wire
from surefoot.base.folders import new_folder

MOST = 1.3 * LEAD
MISREAD = {
    "radians": np.radians,
    "encoder ticks": lambda pose: np.rint(2048 + pose * 4096 / 360),
    "zero": np.zeros_like,
    "sensor": lambda pose: np.where(np.arange(len(pose)) == 2, 9999, pose),
}


def straight_there(observation):
    return np.tile(REACHED, (16, 1))


@pytest.fixture(scope="module", params=["fitted", "wrapped"])
def arm(request):
    return fitted() if request.param == "fitted" else surefoot.wrap(straight_there, data=demonstrations())


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(Arm, "sent", [])
    return Arm.sent


@pytest.mark.parametrize("cause", MISREAD)
def test_a_misread_observation_is_refused_with_its_column_and_cause(arm, cause):
    message = rf"observation\.state\[\w+\.pos\] is .*{cause}"
    with pytest.raises(SurefootError, match=message):
        first_command(arm, MISREAD[cause](REST))
    first_command(arm, REST)
    for _ in range(2):
        with pytest.raises(SurefootError, match=message):
            arm.act(MISREAD[cause](REST))
    assert np.abs(arm.act(REST) - REST).max() <= MOST


@given(joint=st.integers(0, 3), parked=st.floats(-180, 180))
def test_no_command_leads_a_parked_joint_by_much_more_than_was_recorded(arm, joint, parked):
    pose = np.where(np.arange(4) == joint, parked, REST)
    arm.reset(seed=0)
    assert max(np.abs(arm.act(pose) - pose).max() for _ in range(6)) <= MOST


def test_a_parked_arm_eases_in_and_does_its_task(arm, sent):
    result = surefoot.rollout(arm, Environment("Arm-v0", {"parked": {"wrist.pos": -150}}), 1, workers=1)
    assert max(abs(lead) for command in sent for lead in command.values()) <= MOST
    assert result.success_rate == 1


def test_rollout_sends_nothing_to_a_robot_in_other_units(arm, sent):
    with pytest.raises(SurefootError, match="radians"):
        surefoot.rollout(arm, Environment("Arm-v0", {"scale": np.pi / 180}), 2, workers=1)
    assert not sent


def test_a_joint_far_outside_the_action_space_is_not_thrown_into_it(arm, sent):
    with pytest.raises(SurefootError, match=r"wrist\.pos\] is -150, too far outside the limits"):
        surefoot.rollout(arm, Environment("Arm-v0", {"parked": {"wrist.pos": -150}, "limit": 100}), 1)
    assert not sent


def test_a_served_chunk_eases_in_and_a_misread_request_is_refused(arm):
    from websockets.sync.client import connect

    pose = dict(zip(JOINTS, REST.tolist(), strict=True)) | {"wrist.pos": -150.0}
    with surefoot.serve(arm, port=0) as server, connect(server.address) as client:
        client.recv()
        client.send(wire.pack(pose))
        path = np.vstack([[*pose.values()], wire.unpack(client.recv())["actions"]])
        client.send(wire.pack({name: float(np.radians(value)) for name, value in pose.items()}))
        assert "radians" in client.recv()
    assert np.abs(np.diff(path, axis=0)).max() <= MOST
    assert path[-1, 2] > -150


def test_the_guard_is_saved_with_the_agent(tmp_path):
    fitted().save(tmp_path / "agent")
    with pytest.raises(SurefootError, match="radians"):
        first_command(surefoot.load(tmp_path / "agent"), np.radians(REST))


def test_an_agent_of_the_first_format_is_guarded_too(tmp_path):
    from safetensors.numpy import save_file

    (agent := fitted()).save(tmp_path / "new")
    old = json.loads((tmp_path / "new/config.json").read_text())
    old.pop("guard", None)

    class First(AgentSettings):
        def model_dump_json(self, **options):
            return json.dumps(old)

    with new_folder(tmp_path / "old", "agent", First.model_validate(old)) as folder:
        save_file(agent.policy.weights(), folder / "proposer.safetensors")
    loaded, parked = surefoot.load(tmp_path / "old"), np.array([*REST[:2], -150, REST[3]])
    assert np.array_equal(first_command(loaded, REST), first_command(replace(agent, guard=None), REST))
    assert first_command(loaded, parked)[2] < -100
    for cause, misread in MISREAD.items():
        with pytest.raises(SurefootError, match=cause):
            first_command(loaded, misread(REST))


def test_what_a_failure_does_to_the_scene_is_no_fault():
    """Here an object is knocked off the table, and falls faster and faster."""
    shown = demonstrations()
    names = (*shown.schema.observation_names, *(f"observation.cup[{axis}]" for axis in "xyzuvw"))
    rng = np.random.default_rng(0)
    episodes = [
        surefoot.Episode(e.name, np.c_[e.observations, rng.normal(1, 0.01, (len(e), 6))], e.actions)
        for e in shown
    ]
    agent = surefoot.fit(
        surefoot.Episodes(episodes, shown.schema.but(observation_names=names)), bandwidth=3, horizon=4
    )
    first_command(agent, np.r_[REST, np.ones(6)])
    for step in range(100):
        assert np.isfinite(agent.act(np.r_[REST, np.full(6, -float(step**2))])).all()


def test_a_start_that_happens_to_lie_near_zero_is_taken():
    """A boat starts at rest near the origin, and its berth is far ahead."""
    rng, way = np.random.default_rng(0), np.linspace(0, 1, 30)[:, None]

    def start():
        return np.array([rng.uniform(-25, 25), 0, 0, 0, rng.uniform(-40, 40), 300])

    episodes = [
        surefoot.Episode(str(i), start() + way * [0, 300, 1, 3, 0, 0], rng.normal(size=(30, 2)))
        for i in range(20)
    ]
    schema = surefoot.Schema(observation_names=[f"o{i}" for i in range(6)], action_names=("a0", "a1"))
    agent = surefoot.fit(surefoot.Episodes(episodes, schema), bandwidth=10, horizon=4)
    assert np.isfinite(first_command(agent, [0.01, 0, 0, 0, 0.01, 300])).all()


class TestARealArm:
    @pytest.fixture(scope="class")
    def split(self, public_data):
        recorded = surefoot.read(public_data / "so101_bimanual_desk_v30")
        learnt = recorded.holding(recorded.items[:40])
        return surefoot.fit(learnt, bandwidth=10, horizon=8), learnt, recorded.items[40:]

    @pytest.mark.parametrize("cause", MISREAD)
    def test_it_refuses(self, split, cause):
        agent, _, held_out = split
        for pose in held_out[0].observations[::100]:
            with pytest.raises(SurefootError, match=cause):
                first_command(agent, MISREAD[cause](pose))

    def test_it_takes_every_frame_that_was_held_out(self, split):
        agent, _, held_out = split
        for episode in held_out:
            assert all(np.isfinite(first_command(agent, pose)).all() for pose in episode.observations[::20])
            agent.reset(seed=0)
            assert all(np.isfinite(agent.act(pose)).all() for pose in episode.observations)

    def test_a_wrist_that_is_parked_eases_in(self, split):
        agent, learnt, held_out = split
        pose = np.where(np.arange(12) == 4, -150, held_out[0].observations[0])
        most = np.abs(learnt.actions - learnt.observations)[:, 4].max()
        assert 0 < first_command(agent, pose)[4] + 150 <= 1.26 * most
