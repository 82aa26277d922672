"""Serves a Gradio page. Import this before building the page: it turns Gradio's analytics off."""

import asyncio
import contextlib
import errno
import ipaddress
import os
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any

import gradio as gr
import uvicorn
from fastapi import FastAPI
from gradio.utils import safe_aclose_iterator

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_ui import redaction
from askfirst_ui.firewall import HEALTH, Firewall
from askfirst_ui.theme import THEME

# `gr.Blocks()` calls home from its constructor, long before `serve` could stop it.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

GRACE_SECONDS = 3


def listen(settings: Settings, *, default_port: int, require_login: bool) -> socket.socket:
    """Check the address and login and take the port, so that a mistake shows before a slow start.

    Beyond loopback a login is needed, unless `public_without_login` is set and `require_login`
    is not.
    """
    if settings.login and not all(settings.login.get_secret_value().partition(":")):
        raise InputError("Setting login: write it as USER:PASSWORD.")
    host, port = settings.host.strip("[]"), settings.port or default_port
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"Setting host: {host!r} is not an address.") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    waived = settings.public_without_login and not require_login
    if not (_is_loopback(address) or settings.login or waived):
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


def serve(
    blocks: gr.Blocks,
    settings: Settings,
    *,
    default_port: int,
    require_login: bool,
    routes: Mapping[str, Callable[..., Any]] | None = None,
    css: str | None = None,
    on_shutdown: Callable[[], None] | None = None,
    listener: socket.socket | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM, on the socket from `listen` if one is given.

    `routes` maps paths to FastAPI GET endpoints. `on_shutdown` runs last, when the replies that
    were being written have ended or been closed.
    """
    try:
        listener = listener or listen(
            settings, default_port=default_port, require_login=require_login
        )
        routes = {HEALTH: _health, **(routes or {})}
        address = listener.getsockname()
        app = Firewall(
            _mount(blocks, routes, css),
            routes=routes,
            login=settings.login.get_secret_value() if settings.login else None,
            local_name=settings.host if _is_loopback(address) else None,
        )
        config = uvicorn.Config(
            app,
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        redaction.install()
        if threading.current_thread() is threading.main_thread():
            # Uvicorn raises the signal again when it is done, which would skip `on_shutdown`.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        host = f"[{address[0]}]" if ":" in address[0] else address[0]
        print(f"Open http://{host}:{address[1]}", flush=True)
        with listener, contextlib.suppress(KeyboardInterrupt):
            _Server(config, blocks).run([listener])
    finally:
        if on_shutdown:
            on_shutdown()


def _mount(blocks: gr.Blocks, routes: Mapping[str, Callable[..., Any]], css: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for path, endpoint in routes.items():
        app.get(path, response_model=None)(endpoint)
    blocks.api_open = False
    gr.mount_gradio_app(
        app,
        blocks,
        "/",
        theme=THEME,
        css=css,
        footer_links=[],
        run_history=False,
        show_error=False,
        ssr_mode=False,
        enable_monitoring=False,
        mcp_server=False,
        pwa=False,
    )
    return app


class _Server(uvicorn.Server):
    """Ends Gradio's streams at shutdown, which would otherwise keep their connections open."""

    def __init__(self, config: uvicorn.Config, blocks: gr.Blocks) -> None:
        super().__init__(config)
        self.queue = blocks._queue

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                while self.queue.get_active_worker_count():
                    await asyncio.sleep(0.05)
        self.queue.close()
        if app := self.queue.server_app:
            app.stop_event.set()
            # Closing a reply's generator runs its `finally`, which logs how the turn ended.
            closing = [safe_aclose_iterator(reply) for reply in app.iterators.values() if reply]
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(GRACE_SECONDS):
                    await asyncio.gather(*closing, return_exceptions=True)
        for connection in list(self.server_state.connections):
            connection.transport.close()
        await super().shutdown(sockets)


def _health() -> dict[str, str]:
    return {"status": "ok"}


def _is_loopback(address: tuple[Any, ...]) -> bool:
    return ipaddress.ip_address(address[0]).is_loopback
