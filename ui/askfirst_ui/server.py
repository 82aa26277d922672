"""Serves a Gradio page. Import this before building the page: it turns Gradio's analytics off."""

import asyncio
import contextlib
import os
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

import gradio as gr
import uvicorn
from fastapi import FastAPI
from gradio.utils import safe_aclose_iterator

from askfirst.settings import Settings
from askfirst_ui import redaction
from askfirst_ui.address import is_loopback
from askfirst_ui.firewall import HEALTH, Firewall
from askfirst_ui.theme import THEME

# `gr.Blocks()` calls home from its constructor, long before `serve` could stop it.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
# It would summarise its last 10,000 events with pandas after each one, for a page that is closed.
os.environ |= {"GRADIO_ANALYTICS_MAX_EVENTS": "1", "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(2**62)}

GRACE_SECONDS = 3
SESSIONS = 2000
LINGER = timedelta(hours=1)
"""How long a session outlives its tab. To the server, a sleeping phone's tab looks closed too."""
SPARE_HANDLERS = 200


def serve(
    blocks: gr.Blocks,
    listener: socket.socket,
    settings: Settings,
    *,
    routes: Mapping[str, Callable[..., Any]],
    css: str = "",
    slow_handlers: int = 0,
) -> None:
    """Serve until SIGINT or SIGTERM, and then end or close the replies that are being written.

    `routes` maps paths to FastAPI GET endpoints. `slow_handlers` may be running at once.
    """
    routes = {HEALTH: _health, **routes}
    address = listener.getsockname()
    # By default Gradio runs 40 handlers, and the next waits unseen in a queue with no bound.
    blocks._queue.max_thread_count = slow_handlers + SPARE_HANDLERS
    blocks.state_session_capacity = SESSIONS
    root = (settings.root_path or "").rstrip("/")
    app = Firewall(
        _mount(blocks, routes, css, root),
        root=root,
        routes=routes,
        login=settings.login.get_secret_value() if settings.login else None,
        local_name=settings.host if is_loopback(address) else None,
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
        # Uvicorn raises the signal again when it is done, which would skip the caller's clean-up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    host = f"[{address[0]}]" if ":" in address[0] else address[0]
    print(f"Open http://{host}:{address[1]}{root and root + '/'}", flush=True)
    with listener, contextlib.suppress(KeyboardInterrupt):
        _Server(config, blocks).run([listener])


def _mount(
    blocks: gr.Blocks, routes: Mapping[str, Callable[..., Any]], css: str, root: str
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for path, endpoint in routes.items():
        app.get(path, response_model=None)(endpoint)
    blocks.api_open = False
    gr.mount_gradio_app(
        app,
        blocks,
        "/",
        root_path=root or None,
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
    def __init__(self, config: uvicorn.Config, blocks: gr.Blocks) -> None:
        super().__init__(config)
        self.queue = blocks._queue
        self.sessions = blocks.state_holder

    async def on_tick(self, counter: int) -> bool:
        """Forget closed tabs. Gradio would keep what each of them showed."""
        if counter % 10 == 0:
            oldest = datetime.now() - LINGER
            for name, used in list(self.sessions.time_last_used.items()):
                if used < oldest and self.sessions.session_data[name].is_closed:
                    del self.sessions.session_data[name], self.sessions.time_last_used[name]
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End Gradio's streams, which would otherwise keep their connections open."""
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
