"""Where a server listens, and whom it lets in."""

import hmac
import ipaddress
import socket
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.base import wire
from surefoot.base.errors import SurefootError
from surefoot.base.types import Location

if TYPE_CHECKING:
    from websockets.datastructures import Headers


class Access:
    """With a key, whoever sends it. Without one, programs on this machine, but not its web pages."""

    def __init__(self, key_file: Location | None) -> None:
        key = None if key_file is None else Path(key_file).read_text("utf-8-sig", errors="replace")
        self._authorization = wire.authorization(key)
        if key_file is not None and not self._authorization:
            raise SurefootError(f"{key_file} is empty. Put the key in it.")

    def listen(self, host: str, port: int) -> socket.socket:
        """A listening socket. The host is resolved once, so the address checked is the one that is bound."""
        if not 0 <= port < 2**16:
            raise SurefootError(f"A port must be between 0 and 65535 (got {port}).")
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
            if not (self._authorization or ipaddress.ip_address(address[0]).is_loopback):
                raise SurefootError(
                    f"Other machines can reach {host}, so serving there needs a key. "
                    f"Put one in {wire.KEY_VARIABLE}, or in a file named by --key-file."
                )
            return socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise SurefootError(
                f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
            ) from error

    def refusal(self, headers: "Headers") -> tuple[HTTPStatus, str] | None:
        if self._authorization:
            sent = ",".join(headers.get_all("Authorization")).encode(errors="replace")
            if not hmac.compare_digest(sent, self._authorization.encode()):
                return HTTPStatus.UNAUTHORIZED, "Send the header 'Authorization: Api-Key <key>'."
        elif "Origin" in headers:  # a browser always sends it, and lets any page open a websocket
            return HTTPStatus.FORBIDDEN, "A server with no key refuses requests that have an Origin header."
        return None
