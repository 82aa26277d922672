"""Where a page may listen, and with what login."""

import errno
import ipaddress
import socket
from typing import Any

from askfirst.errors import InputError
from askfirst.settings import Settings

CHAT_PORT = 7860
AUDIT_PORT = 7861


def listen(settings: Settings, default_port: int, *, public: bool = False) -> socket.socket:
    """Take the port, so that a mistake shows before a slow start.

    Beyond loopback a login is needed, unless the page is `public`.
    """
    if settings.login and not all(settings.login.get_secret_value().partition(":")):
        raise InputError("Setting login: write it as USER:PASSWORD.")
    host, port = settings.host.strip("[]"), settings.port or default_port
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"Setting host: {host!r} is not an address.") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if not (is_loopback(address) or settings.login or public):
        raise InputError(f"Listening on {host} needs a login: set ASKFIRST_LOGIN=USER:PASSWORD.")
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is busy. Choose another with --port.") from None
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    # asyncio leaves Nagle's algorithm on for a socket that it did not make: 40 ms a reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(address: tuple[Any, ...]) -> bool:
    return ipaddress.ip_address(address[0]).is_loopback
