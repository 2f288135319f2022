"""The websocket server: connections, their limits, and their errors."""

import asyncio
import logging
import socket
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from itertools import count
from time import perf_counter, sleep
from typing import TYPE_CHECKING, Any, Self

from surefoot.base import wire
from surefoot.base.draws import check_seed
from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.types import Location
from surefoot.policies.wrapped.keys import key_map
from surefoot.rollouts.environment import check_deadline
from surefoot.rollouts.inputs import AnyAgent, as_agent
from surefoot.serving.access import Access
from surefoot.serving.session import Service, Session, warm_up

if TYPE_CHECKING:
    from websockets.asyncio.server import ServerConnection
    from websockets.http11 import Request, Response

MOST_CLIENTS = 128
_log = logging.getLogger(__name__)
_transport_log = _log.getChild("transport")  # websockets logs a traceback for every port scan
_transport_log.setLevel(logging.CRITICAL)


def serve(
    agent: AnyAgent,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    key_file: Location | None = None,
    every_step: bool = False,
    rename: Mapping[str, str] | None = None,
    horizon: int | None = None,
    executor: str | None = None,
    spread: float | None = None,
    deadline: int | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> "Server":
    """Start serving in the background, and return once clients can connect. Port 0 picks a free one.

    Clients must send the key in `key_file`, or else the one in SUREFOOT_API_KEY. Only loopback needs none.
    `rename` gives keys that the agent wants, each with its source in a request.
    """
    for module in ("msgpack", "websockets"):
        import_extra(module, "serve")
    access = Access(key_file)
    agent = as_agent(agent, device).but(horizon=horizon, executor=executor, spread=spread)
    if agent.plays_games:
        raise SurefootError("A game's agent cannot be served. Play it with `surefoot rollout`.")
    if agent.playing.spread and not agent.playing.spread_on_hardware:
        raise SurefootError(
            "This agent varies its chunks at random, and a client may be hardware. To allow that, give "
            f"--spread {agent.playing.spread:g}."
        )
    check_deadline(deadline)
    service = Service(agent, every_step, deadline, check_seed(seed), horizon, key_map(rename))
    warm_up(service)
    return Server(service, access, access.listen(host, port))


class Server:
    """A running server. One thread does all the I/O, and another answers requests in their order."""

    def __init__(self, service: Service, access: Access, listener: socket.socket) -> None:
        host, self.port = listener.getsockname()[:2]
        self.address = f"ws://[{host}]:{self.port}" if ":" in host else f"ws://{host}:{self.port}"
        self.agent, self.metadata, self.requests = service.agent, service.metadata(), 0
        self._service, self._access, self._numbers, self._clients = service, access, count(), 0
        self._worker = ThreadPoolExecutor(1)  # a user's policy need not be safe in threads
        self._stop = Future[None]()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(listener)], daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread closes the server."""
        while not self._stop.done():
            sleep(0.1)  # not join(): once interrupted, it takes the thread for ended

    def close(self) -> None:
        if not self._stop.done():
            self._stop.set_result(None)
        self._thread.join()

    async def _run(self, listener: socket.socket) -> None:
        from websockets.asyncio.server import serve

        server = await serve(
            self._converse,
            sock=listener,
            process_request=self._admit,
            compression=None,
            max_size=wire.MOST_BYTES,
            max_queue=1,
            ping_timeout=None,  # a robot's process may be busy, or paused for a person
            close_timeout=0.5,
            server_header=None,
            logger=_transport_log,
        )
        await asyncio.wrap_future(self._stop)
        server.close()
        with suppress(TimeoutError):  # do not wait for a client that never finishes its handshake
            await asyncio.wait_for(server.wait_closed(), 1)
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _admit(self, connection: "ServerConnection", request: "Request") -> "Response | None":
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if refusal := self._access.refusal(request.headers):
            return connection.respond(refusal[0], f"{refusal[1]}\n")
        return None

    async def _converse(self, connection: "ServerConnection") -> None:
        from websockets.exceptions import ConnectionClosed
        from websockets.frames import CloseCode

        if self._clients >= MOST_CLIENTS:
            await connection.close(CloseCode.TRY_AGAIN_LATER, f"The server has its {MOST_CLIENTS} clients.")
            return
        self._clients += 1
        session, loop = Session(self._service, next(self._numbers)), asyncio.get_running_loop()
        try:
            await connection.send(wire.pack(self.metadata))
            async for message in connection:
                reply = await loop.run_in_executor(self._worker, _answer, session, message)
                self.requests += isinstance(reply, bytes)
                await connection.send(reply)
                if isinstance(reply, str):
                    await connection.close(CloseCode.INTERNAL_ERROR, "The last message gives the error.")
                    return
        except ConnectionClosed:
            return
        finally:
            self._clients -= 1


def _answer(session: Session, message: str | bytes) -> str | bytes:
    """A reply. In this protocol, text is an error."""
    if isinstance(message, str):
        return "A request must be a binary message: a map in openpi's msgpack encoding."
    try:
        started = perf_counter()
        reply = session.answer(wire.unpack(message))
        return wire.pack({**reply, "server_timing": {"infer_ms": 1000 * (perf_counter() - started)}})
    except SurefootError as error:
        return str(error)[:2000].encode(errors="replace").decode()
    except Exception:
        _log.exception("The agent failed on a request.")
        return "The agent failed on this request. The server's log says why."
