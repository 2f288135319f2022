"""A policy behind a server that speaks openpi's websocket protocol."""

import hashlib
import re
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.base import wire
from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.types import Array
from surefoot.policies.wrapped.keys import KeyMap, mapped

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

_CONNECT_SECONDS = 10.0


class OpenpiPolicy:
    """Connects when it is first needed, and again after a failure. A copy has a connection of its own."""

    deterministic, batched, recorded, cameras = None, False, None, None

    def __init__(
        self, source: str, task: str | None = None, timeout: float = 120.0, keys: KeyMap = ()
    ) -> None:
        """`timeout` is the seconds allowed for a reply. A first one may wait for the model to compile."""
        self._errors = import_extra("websockets.exceptions", "serve")
        if "@" in source:  # the address is stored and printed
            raise SurefootError(f"Leave the password out of the address. Put a key in {wire.KEY_VARIABLE}.")
        try:
            import_extra("websockets.uri", "serve").parse_uri(source)
        except (self._errors.InvalidURI, ValueError) as error:
            raise SurefootError(f"{source} is not an address such as ws://localhost:8000.") from error
        self.source, self.task, self.timeout, self.keys = source, task, timeout, keys
        self._connection: ClientConnection | None = None
        self._metadata: dict[Any, Any] = {}
        self._opened = ExitStack()
        weakref.finalize(self, self._opened.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenpiPolicy, (self.source, self.task, self.timeout, self.keys)

    @property
    def fingerprint(self) -> str:
        """A hash of the task, any key mapping, and the metadata, which is all that a server tells."""
        with self._connected():
            described = wire.pack(
                {"task": self.task, "metadata": self._metadata} | ({"keys": self.keys} if self.keys else {})
            )
        return hashlib.sha256(described).hexdigest()[:16]

    def chunks(self, observations: Sequence[Any], previous: Sequence[Any], count: int, seeds: Array) -> Array:
        """One request for each chunk. The protocol carries no history and no seed."""
        requests = map(self._request, observations)
        chunks = [self._ask(request) for request in requests for _ in range(count)]
        if len(shapes := sorted({chunk.shape for chunk in chunks})) > 1:
            raise SurefootError(f"{self.source} sent chunks of unlike shapes: {shapes[0]} and {shapes[1]}.")
        return np.reshape(chunks, (len(observations), count, *shapes[0]))

    def close(self) -> None:
        self._connection = None
        self._opened.close()

    def _request(self, observation: Any) -> bytes:
        entries = observation if isinstance(observation, Mapping) else {"observation": np.array(observation)}
        if self.keys:
            entries = _with_images_nested(mapped(entries, self.keys))
        return wire.pack(entries if self.task is None else {**entries, "prompt": self.task})

    def _ask(self, request: bytes) -> Array:
        with self._connected() as connection:
            connection.send(request)
            reply = _read(connection.recv(self.timeout))
        actions = reply.get("actions")
        try:
            chunk = np.array(actions, np.float32)
        except (TypeError, ValueError):
            chunk = np.empty(0, np.float32)
        if chunk.ndim != 2 or not chunk.size:
            got = f"the keys {list(reply)!r:.200}" if actions is None else f"the shape {chunk.shape}"
            raise SurefootError(
                f"{self.source} must reply with 'actions', as numbers with a row for each step (got {got})."
            )
        return chunk

    @contextmanager
    def _connected(self) -> Iterator["ClientConnection"]:
        """The connection. Any failure drops it, so that a late reply is never taken for the next one."""
        try:
            yield self._connection or self._connect()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | SurefootError | self._errors.WebSocketException):
                raise SurefootError(f"{self.source}: {self._explain(error)}") from error
            raise

    def _connect(self) -> "ClientConnection":
        from websockets.sync.client import connect

        key = wire.authorization()
        opening = connect(
            self.source,
            additional_headers={"Authorization": key} if key else None,
            compression=None,
            max_size=wire.MOST_BYTES,
            max_queue=1,
            proxy=None,
            open_timeout=min(self.timeout, _CONNECT_SECONDS),
            ping_interval=None,  # openpi's server answers no ping while it infers
            close_timeout=1,
        )
        self._connection = self._opened.enter_context(opening)
        self._metadata = _read(self._connection.recv(self.timeout))
        return self._connection

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, SurefootError):
            return str(error)
        if isinstance(error, TimeoutError):
            return "The server did not answer in time. Check that it is running, and not overloaded."
        if isinstance(error, self._errors.ConnectionClosed):
            return f"The connection closed ({_quoted(str(error))})."
        if isinstance(error, self._errors.InvalidStatus) and error.response.status_code in (401, 403):
            return f"The server refused the connection. Put its key in {wire.KEY_VARIABLE}."
        return f"Cannot connect ({_quoted(str(error))}). Start the server, or check the address."


def _with_images_nested(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Keys such as images/cam_high are an ALOHA server's. It wants them in one map, with channels first."""
    request: dict[str, Any] = {}
    for key, value in entries.items():
        if camera := re.fullmatch("images[./](.+)", key):
            last = np.shape(value)[2:] == (3,)
            request.setdefault("images", {})[camera[1]] = np.moveaxis(value, -1, 0) if last else value
        else:
            request[key] = value
    return request


def _read(frame: str | bytes) -> dict[Any, Any]:
    if isinstance(frame, str):  # an error; openpi's server sends its whole traceback
        last_line = frame.strip().rpartition("\n")[2]
        advice = "If it wants another key, wrap it with --key. " if last_line.startswith("KeyError") else ""
        raise SurefootError(f"{advice}The server failed: {_quoted(last_line)}")
    return wire.unpack(frame)


def _quoted(text: str) -> str:
    """A server's words, made fit to print: short, with no control characters and no echo of the key."""
    if key := wire.authorization():
        text = text.replace(key.partition(" ")[2], "…")
    return "".join(filter(str.isprintable, text[:400]))
