"""openpi's messages: msgpack maps, with NumPy's values as tagged maps inside them."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError, import_extra

KEY_VARIABLE = "SUREFOOT_API_KEY"
MOST_BYTES = 32 * 2**20  # in one message: five uncompressed 1080p frames
MOST_VALUES = 2**18  # in its lists and maps, where one byte on the wire can cost sixty in memory
_DTYPE = re.compile(r"[<>|=]?[biufSU]\d{1,4}")  # no objects, records or complex numbers


def pack(message: Mapping[str, Any]) -> bytes:
    msgpack = import_extra("msgpack", "serve")
    try:
        return bytes(msgpack.packb(message, default=_tagged))
    except (OverflowError, TypeError, ValueError) as error:
        raise SurefootError(f"Cannot send this over openpi's protocol: {error}.") from error


def unpack(data: bytes) -> dict[Any, Any]:
    """The map in a message from anywhere. Its arrays are read-only."""
    msgpack, room = import_extra("msgpack", "serve"), MOST_VALUES

    def counted(container: Any) -> Any:
        nonlocal room
        if (room := room - len(container) - 1) < 0:
            raise ValueError(f"it has over {MOST_VALUES} values outside arrays")
        return container

    try:
        message = msgpack.unpackb(
            data,
            list_hook=counted,
            object_hook=lambda entries: _untagged(counted(entries)),
            max_array_len=MOST_VALUES,
            max_map_len=MOST_VALUES,
            max_ext_len=0,
        )
    except (FloatingPointError, OverflowError, TypeError, ValueError) as error:
        cause = str(error)[:120].rstrip(".") or "it is not msgpack"
        raise SurefootError(f"The message is not in openpi's encoding: {cause}.") from error
    if not isinstance(message, dict):
        raise SurefootError(f"A message must be a map (got {type(message).__name__}).")
    return message


def authorization(key: str | None = None) -> str | None:
    """The header's value for this key, or for the environment's. None if there is neither."""
    key = (os.environ.get(KEY_VARIABLE, "") if key is None else key).strip()
    if not (key.isascii() and key.isprintable() and len(key) <= 1024):
        raise SurefootError("A key must be one line of at most 1024 ASCII characters.")
    return f"Api-Key {key}" if key else None


def _tagged(value: Any) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"it holds a {type(value).__name__}")
    dtype = _dtype(value.dtype.str).str
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": dtype}
    return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": dtype, b"shape": value.shape}


def _untagged(entries: dict[Any, Any]) -> Any:
    data, shape = entries.get(b"data"), entries.get(b"shape")
    if b"__ndarray__" in entries:
        if not (isinstance(data, bytes) and isinstance(shape, list)):
            raise ValueError("an array needs data and a shape")
        return np.frombuffer(data, _dtype(entries.get(b"dtype"))).reshape(shape)
    if b"__npgeneric__" in entries:
        if not isinstance(data, int | float | str | bytes):
            raise ValueError("a scalar needs data")
        with np.errstate(all="raise"):
            return np.array(data, _dtype(entries.get(b"dtype")))[()]
    return entries


def _dtype(name: Any) -> np.dtype[Any]:
    if not (isinstance(name, str) and _DTYPE.fullmatch(name)):
        raise ValueError("an array must hold real numbers or text")
    return np.dtype(name)
