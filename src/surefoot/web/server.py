"""Serving the lab on loopback."""

import socket
import threading
from contextlib import AbstractContextManager, ExitStack

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.progress import announce
from surefoot.web.bench import CRITIC_BUDGET, Bench

_HOST = "127.0.0.1"


class Lab(AbstractContextManager["Lab"]):
    """A running lab. Open `address` in a browser, and `close` it, or use it in a `with` block."""

    def __init__(self, listener: socket.socket, bench: Bench) -> None:
        import uvicorn

        from surefoot.web.app import app_of

        self.address, self._bench = f"http://{_HOST}:{listener.getsockname()[1]}", bench
        self._server = uvicorn.Server(
            uvicorn.Config(app_of(bench), log_config=None, ws="none", lifespan="off")
        )
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        self._thread.join()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._bench.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def lab(port: int = 8050, *, seed: int = 0, critic_budget: int = CRITIC_BUDGET) -> Lab:
    """Start the interactive slalom on this machine's loopback. A `port` of 0 picks a free one.

    Its critic learns from `critic_budget` episodes, when the page first asks for it.
    """
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "lab")
    with ExitStack() as unless_started:
        try:
            listener = unless_started.enter_context(socket.create_server((_HOST, port)))
        except (OSError, OverflowError) as error:
            raise SurefootError(f"Cannot listen on port {port}: {error}. Choose another --port.") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce("Recording the bench's demonstrations.")
        bench = Bench(seed, critic_budget)
        unless_started.callback(bench.close)
        started = Lab(listener, bench)
        unless_started.pop_all()
    return started
