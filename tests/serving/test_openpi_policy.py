import pickle
import socket
import threading
from contextlib import closing, suppress

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

import surefoot
from surefoot import SurefootError
from surefoot.base import wire
from surefoot.policies.wrapped.openpi import OpenpiPolicy

KEY = "a-key-for-this-test"


def chunks(policy, *observations, count=1):
    return policy.chunks(observations, observations, count, np.zeros(len(observations), np.uint64))


@pytest.fixture
def remote(opened):
    """A policy for a server that answers each request with `reply(request)`, or with silence for None."""

    def start(reply, task=None, metadata=None, **how):
        def converse(connection):
            with suppress(ConnectionClosed):
                connection.send(wire.pack(metadata or {}))
                for message in connection:
                    if (answer := reply(wire.unpack(message))) is not None:
                        connection.send(wire.pack(answer) if isinstance(answer, dict) else answer)

        server = opened(serve(converse, "127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return opened(closing(OpenpiPolicy(f"ws://127.0.0.1:{server.socket.getsockname()[1]}", task, **how)))

    return start


def test_it_sends_the_raw_observation_once_for_each_chunk(remote):
    asked = []

    def reply(request):
        asked.append(request)
        return {"actions": np.full((5, 2), len(asked))}

    picture = np.ones((2, 2, 3), np.uint8)
    got = chunks(remote(reply, "push the T"), np.array([1.0, 2.0]), {"top": picture, "state": [3]}, count=3)
    assert got.shape == (2, 3, 5, 2)
    assert got[:, :, 0, 0].tolist() == [[1, 2, 3], [4, 5, 6]]
    np.testing.assert_equal(asked[0], {"observation": [1, 2], "prompt": "push the T"})
    np.testing.assert_equal(asked[3], {"top": picture, "state": [3], "prompt": "push the T"})


def test_the_fingerprint_follows_the_task_and_the_metadata(remote):
    alike, same = (remote(dict, "push", {"weights": 1}).fingerprint for _ in range(2))
    others = (
        remote(dict, "pull", {"weights": 1}).fingerprint,
        remote(dict, "push", {"weights": 2}).fingerprint,
    )
    assert alike == same
    assert same not in others


def test_the_key_is_sent_and_never_kept(agent, serving, monkeypatch):
    monkeypatch.setenv(wire.KEY_VARIABLE, KEY)
    policy = OpenpiPolicy(serving(agent, horizon=6).address)
    assert chunks(policy, [0.5, 0.5]).shape == (1, 1, 6, 2)
    sent = pickle.dumps(policy)
    assert KEY.encode() not in sent
    assert chunks(pickle.loads(sent), [0.5, 0.5]).shape == (1, 1, 6, 2)
    monkeypatch.setenv(wire.KEY_VARIABLE, "stale")
    with pytest.raises(SurefootError, match=f"Put its key in {wire.KEY_VARIABLE}"):
        chunks(pickle.loads(sent), [0.5, 0.5])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (
            lambda _: f"Traceback:\n  File 'x.py'\nKeyError: \x1b'state' {KEY}\n",
            "failed: KeyError: 'state' …$",
        ),
        (lambda _: {"action": [[1]]}, r"the keys \['action'\]"),
        (lambda _: {"actions": [1, 2]}, r"the shape \(2,\)"),
        (lambda _: {"actions": "left"}, "as numbers"),
        (lambda request: {"actions": np.ones((request["n"], 2))}, "unlike shapes"),
        (lambda _: b"\xc1", "not in openpi's encoding"),
        (lambda _: bytes(wire.MOST_BYTES + 1), "closed"),
    ],
)
def test_a_bad_reply_is_explained(reply, cause, remote, monkeypatch):
    monkeypatch.setenv(wire.KEY_VARIABLE, KEY)
    with pytest.raises(SurefootError, match=cause):
        chunks(remote(reply), {"n": 1}, {"n": 2})


def test_it_connects_again_after_a_timeout(remote):
    policy = remote(lambda request: request if "actions" in request else None)
    assert policy.fingerprint
    policy.timeout = 0.01
    with pytest.raises(SurefootError, match="did not answer in time"):
        chunks(policy, {})
    policy.timeout = 30
    assert chunks(policy, {"actions": [[7]]}).item() == 7


def test_it_connects_only_when_asked(opened):
    deaf = opened(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    policy = OpenpiPolicy(f"ws://127.0.0.1:{deaf.getsockname()[1]}")
    with pytest.raises(SurefootError, match="Start the server"):
        chunks(policy, [0])


@pytest.mark.parametrize("source", ["ws://", "ws://127.0.0.1:port", f"ws://me:{KEY}@127.0.0.1"])
def test_a_bad_address_is_refused_without_its_password(source):
    with pytest.raises(SurefootError, match="address") as refused:
        OpenpiPolicy(source)
    assert KEY not in str(refused.value)


def test_a_wrapped_server_plays(agent, slalom, serving):
    wrapped = surefoot.wrap(serving(agent, horizon=16).address, horizon=12)
    assert surefoot.rollout(wrapped, slalom, 10, workers=1).success_rate >= 0.7


@pytest.fixture
def asked(remote, shell, tmp_path):
    """What a server is sent for an observation, by an agent that was wrapped with these keys and saved."""

    def ask(observation, *keys):
        requests = []
        server = remote(lambda request: requests.append(request) or {"actions": np.ones((10, 2))})
        flags = [word for key in keys for word in ("--key", key)]
        shell.json(
            "wrap", server.source, "--task", "lift", "--out", tmp_path / "agent", "--overwrite", *flags
        )
        agent = pickle.loads(pickle.dumps(surefoot.load(tmp_path / "agent")))
        with closing(agent.policy.source):
            agent.reset(0)
            agent.act(observation)
        return requests[-1]

    return ask


PICTURE = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
RECORDED = {"observation.state": np.arange(8.0), "observation.images.top": PICTURE, "observation.unread": 0}


@pytest.mark.parametrize("seen", [RECORDED, {"agent_pos": np.arange(8.0), "pixels": {"top": PICTURE}}])
def test_a_key_mapping_gives_each_server_its_own_layout(asked, seen):
    libero = asked(seen, "observation/state=observation.state", "observation/image=observation.images.top")
    np.testing.assert_equal(
        libero, {"observation/state": np.arange(8), "observation/image": PICTURE, "prompt": "lift"}
    )
    aloha = asked(seen, "state=state", "images/cam_high=images.top")
    np.testing.assert_equal(
        aloha, {"state": np.arange(8), "images": {"cam_high": PICTURE.transpose(2, 0, 1)}, "prompt": "lift"}
    )
    droid = asked(seen, "observation/joint_position=state[:7]", "observation/gripper_position=state[7:]")
    assert [droid[f"observation/{part}_position"].tolist() for part in ("joint", "gripper")] == [
        [0, 1, 2, 3, 4, 5, 6],
        [7],
    ]


def test_a_key_mapping_joins_parts_and_names_a_bare_array(asked):
    assert asked({"grip": 3, "arm": [1, 2]}, "state=arm + grip")["state"].tolist() == [1, 2, 3]
    assert asked(np.array([1.0, 2.0]), "observation/state=observation")["observation/state"].tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("image=images.side", "names images.side, .* has observation.state"),
        ("state=state[:9]", "has 8 numbers"),
    ],
)
def test_a_key_mapping_that_does_not_fit_is_refused(asked, key, cause):
    with pytest.raises(SurefootError, match=cause):
        asked(RECORDED, key)


def test_a_key_mapping_is_checked_and_counts_only_when_given(remote, shell, tmp_path):
    source, out = remote(dict, "push", {"weights": 1}).source, ("--out", tmp_path / "agent")
    assert "KEY=SOURCE" in shell.refusal("wrap", source, "--key", "state", *out)
    assert "for an openpi server" in shell.refusal("wrap", "numpy:ones", "--key", "state=state", *out)
    plain, mapping = (surefoot.wrap(source, task="push", keys=keys) for keys in (None, {"state": "arm"}))
    assert plain.policy.source.fingerprint == "1612309af5526915"  # as release 0.1.0 stored it
    assert plain.identity != mapping.identity
