from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

import surefoot
from surefoot.base import wire


class Client:
    """The least that speaks the protocol. An error comes back as its text."""

    def __init__(self, connection):
        self.connection, self.metadata = connection, wire.unpack(connection.recv(30))

    def send(self, message):
        self.connection.send(message)
        reply = self.connection.recv(30)
        return reply if isinstance(reply, str) else wire.unpack(reply)

    def ask(self, request):
        return self.send(wire.pack(request))


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    monkeypatch.delenv(wire.KEY_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def serving(opened):
    return lambda agent, **how: opened(surefoot.serve(agent, port=0, **how))


@pytest.fixture
def client_of(opened):
    return lambda server, **how: Client(opened(connect(server.address, **how)))


@pytest.fixture(scope="session")
def forecasting(agent, gusty):
    """Its odds depend on the steps left, so a wrong count of steps shows."""
    player = agent.but(horizon=8)
    played = surefoot.rollout(player, gusty, 60, workers=1).played
    return surefoot.attach(player, surefoot.train(played, steps=20, device="cpu").critic)


@pytest.fixture(scope="session")
def stock():
    reason = "needs: pip install dm-tree && pip install --no-deps openpi-client"
    for module in ("action_chunk_broker", "msgpack_numpy", "websocket_client_policy"):
        pytest.importorskip(f"openpi_client.{module}", reason=reason)
    return pytest.importorskip("openpi_client")
