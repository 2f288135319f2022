import gc
import json
import signal
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import surefoot
from surefoot.base import wire
from surefoot.serving.server import MOST_CLIENTS

STATE = np.array([0.5, 0.5])
KEY = "a-key-for-this-test"


def health(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("GET", "/healthz")
    with connection.getresponse() as response:
        return response.status, response.read()


def status_of(connecting):
    with pytest.raises(InvalidStatus) as refused:
        connecting()
    return refused.value.response.status_code


def test_a_reply_has_one_array_and_plain_values(agent, serving, client_of):
    server = serving(agent, horizon=5)
    client = client_of(server)
    assert server.address.startswith("ws://127.0.0.1:")
    assert health(server) == (200, b"OK\n")
    assert (client.metadata["action_horizon"], client.metadata["forecasts"]) == (5, False)
    reply = client.ask({"observation": STATE})
    assert reply.pop("actions").shape == (5, 2)
    assert json.loads(json.dumps(reply)).keys() >= {"policy_timing", "server_timing"}
    assert reply["success_probability"] is reply["alarm"] is None


def test_an_observation_is_found_under_any_usual_key(agent, serving, client_of):
    client, picture = client_of(serving(agent)), np.zeros((4, 4, 3), np.uint8)
    requests = [
        *({key: STATE} for key in client.metadata["observation_keys"]),
        {"state": STATE.tolist(), "prompt": "go", "observation/image": picture, "timestamp": 1.5},
        {"elbow": STATE[:1], "wrist": STATE[1]},
        {"observation": {"elbow": STATE[:1], "wrist": STATE[1:]}},
    ]
    replies = [client.ask({**request, "seed": 0, "step": 0}) for request in requests]
    assert len({reply["actions"].tobytes() for reply in replies}) == 1


def test_chunks_are_varied_at_random_only_if_the_user_asked(agent, serving):
    varying = agent.but(spread=0.3, spread_on_hardware=False)
    with pytest.raises(surefoot.SurefootError, match=r"may be hardware.*--spread 0\.3"):
        serving(varying)
    assert serving(varying, spread=0.3).agent.identity == varying.identity


def test_a_policy_is_never_asked_for_one_task_and_left_to_do_another(serving, client_of):
    client = client_of(serving(surefoot.wrap(lambda observation, task: np.zeros((4, 2)), task="Push the T")))
    for prompt in ({}, {"prompt": ""}, {"prompt": "push  the t"}):
        assert client.ask({"state": STATE, **prompt})["actions"].shape == (4, 2)
    assert "does the task 'Push the T'" in client.ask({"state": STATE, "prompt": "lift the cup"})


def test_episodes_and_connections_that_have_ended_leave_nothing_behind(forecasting, serving):
    server = serving(forecasting)

    def objects_after(connections):
        for _ in range(connections):
            with connect(server.address) as connection:
                connection.recv(30)
                for step in (0, 8, 0, 8):
                    connection.send(wire.pack({"state": STATE, "step": step}))
                    assert isinstance(connection.recv(30), bytes)
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(10)
    assert objects_after(100) - before < 200  # the last connection may not have been cleared yet


def test_a_bad_message_costs_only_its_own_connection(agent, serving, client_of, caplog):
    server = serving(agent, horizon=4)
    bystander = client_of(server)
    faults = [
        ("text", "must be a binary message"),
        (b"\xc1", "not in openpi's encoding"),
        (b"\x81\xa1a" * 1000 + b"\x00", "needs 2 numbers"),
        (wire.pack({}), "observation/state"),
        (wire.pack({"state": np.zeros(3)}), "'state' with 3 numbers"),
        (wire.pack({"state": "left"}), "something other than numbers"),
        (wire.pack({"state": [0, np.nan]}), "observation[1] is nan"),
        (wire.pack({"state": STATE, "step": -1}), "step:"),
        (wire.pack({"state": STATE, "seed": 2**63}), "seed:"),
        (wire.pack({"state": STATE, "reset": np.ones(2)}), "reset:"),
        (wire.pack({"state": STATE, "step": 4, "previous": [1]}), "has 1 numbers"),
    ]
    for count, (message, cause) in enumerate(faults):
        client = client_of(server)
        assert cause in client.send(message)
        with pytest.raises(ConnectionClosed, match="1011"):
            client.connection.recv(30)
        assert bystander.ask({"state": STATE})["step"] == 4 * count
    assert not caplog.records


def test_an_unforeseen_failure_is_logged_and_not_sent(agent, serving, client_of, monkeypatch, caplog):
    client = client_of(serving(agent))
    monkeypatch.setattr(type(agent.policy), "propose", lambda *_: {}["private"])
    assert client.ask({"state": STATE}) == "The agent failed on this request. The server's log says why."
    assert "KeyError: 'private'" in caplog.text


def test_a_message_past_the_limit_is_not_read(agent, serving, client_of):
    server = serving(agent)
    with pytest.raises(ConnectionClosed):
        client_of(server).send(bytes(wire.MOST_BYTES + 1))
    assert "actions" in client_of(server).ask({"state": STATE, "image": np.zeros((1080, 1920, 3), np.uint8)})


def test_a_client_past_the_limit_is_told_to_try_later(agent, serving, client_of):
    server = serving(agent)
    clients = [client_of(server) for _ in range(MOST_CLIENTS)]
    with pytest.raises(ConnectionClosed, match="1013"):
        client_of(server)
    clients.pop().connection.close()
    assert all("actions" in client.ask({"state": STATE}) for client in clients)
    assert "actions" in client_of(server).ask({"state": STATE})


def test_a_slow_policy_does_not_hold_up_others_io(serving, client_of):
    thinking, released = threading.Event(), threading.Event()

    def policy(observation):
        thinking.set()
        return np.full((16, 2), released.wait(30))

    server = serving(surefoot.wrap(policy))
    slow = client_of(server).connection
    slow.send(wire.pack({"state": STATE}))
    assert thinking.wait(30)
    assert health(server)[0] == 200
    assert client_of(server).connection.ping().wait(30)
    released.set()
    assert wire.unpack(slow.recv(30))["actions"].all()


def test_a_web_page_cannot_drive_a_server_with_no_key(agent, serving, client_of):
    server = serving(agent)
    for origin in ("https://example.com", "null", f"http://127.0.0.1:{server.port}"):
        assert status_of(lambda origin=origin: client_of(server, origin=origin)) == 403


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_key_is_required_once_it_is_set(in_a_file, agent, serving, client_of, tmp_path, monkeypatch):
    (tmp_path / "key").write_text(f"{KEY}\n")
    monkeypatch.setenv(wire.KEY_VARIABLE, "another" if in_a_file else KEY)
    server = serving(agent, key_file=tmp_path / "key" if in_a_file else None)

    def sending(*values):
        return lambda: client_of(server, additional_headers=[("Authorization", value) for value in values])

    wrong = (), [KEY], [f"Api-Key {KEY[:-1]}"], ["Api-Key another"], ["Api-Key a", f"Api-Key {KEY}"]
    assert [status_of(sending(*values)) for values in wrong] == [401] * 5
    assert "actions" in sending(f"Api-Key {KEY}")().ask({"state": STATE})
    assert health(server)[0] == 200


def test_the_command_refuses_what_it_cannot_serve(agent, shell, serving, tmp_path):
    agent.save(folder := tmp_path / "agent")
    (tmp_path / "empty").write_text("\n")
    refusals = {
        "needs a key": ("--host", "0.0.0.0", "--port", 0),
        "is empty": ("--key-file", tmp_path / "empty"),
        "No such file": ("--key-file", tmp_path / "absent"),
        "Choose another --host or --port": ("--port", serving(agent).port),
        "between 0 and 65535": ("--port", 70000),
        "at least 1 step": ("--deadline", 0),
    }
    for cause, words in refusals.items():
        assert cause in shell.refusal("serve", folder, *words)


def test_a_game_model_is_refused(shell, tmp_path):
    mazes = [case for case in surefoot.cases(tasks=["maze"]) if case.size == "8x8"]
    taught = surefoot.record(cases=mazes, workers=1)
    surefoot.train(taught, steps=1, device="cpu").critic.save(tmp_path / "model")
    assert "game's agent cannot be served" in shell.refusal("serve", tmp_path / "model", "--port", 0)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(stop, agent, client_of, opened, tmp_path):
    agent.save(tmp_path / "agent")
    words = [sys.executable, "-m", "surefoot", "serve", tmp_path / "agent", "--port", "0", "--json"]
    process = opened(subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
    try:
        address = process.stderr.readline().split()[2]
        client = client_of(SimpleNamespace(address=address))
        opened(socket.create_connection(("127.0.0.1", address.rpartition(":")[2])))  # and says nothing
        client.ask({"state": STATE})
        process.send_signal(stop)
        printed, complaints = process.communicate(timeout=30)
    finally:
        process.kill()
    assert (process.returncode, complaints) == (0, "")
    assert json.loads(printed) == {"address": address, "requests": 1}
    with pytest.raises(ConnectionClosed, match="1001"):
        client.connection.recv(30)
