"""Decides which requests reach Gradio, and what the browser may do with the replies."""

import base64
import json
import re
import secrets
from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEALTH = "/health"
MAX_BODY = 8 * 2**20

# What the page itself uses. Uploads, files, the proxy and whatever Gradio adds next stay closed.
_GET = re.compile(
    r"/(|config|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/.+"
    r"|gradio_api/(info|app_id|queue/data|heartbeat/[\w-]+))"
)
_POST = re.compile(r"/gradio_api/(queue/join|cancel|reset)")
# Gradio runs functions declared with `queue=False` here, and refuses the others.
_UNQUEUED = re.compile(r"/gradio_api/run/\w+")
_LOCAL_HOST = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")

_POLICY = (
    # Gradio's own scripts are inline, and its HTML component compiles templates.
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
    "object-src 'none'; frame-src 'none'; form-action 'none'; base-uri 'self'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "x-frame-options": "DENY",
}


class Firewall:
    """ASGI middleware. `local_name` is the host's name where the server is on loopback."""

    def __init__(
        self,
        app: ASGIApp,
        *,
        root: str,
        routes: Collection[str],
        login: str | None,
        local_name: str | None,
    ) -> None:
        self.app = app
        self.root = root
        self.routes = routes
        self.credentials = base64.b64encode(login.encode()) if login else None
        self.local_name = local_name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return

        # Some proxies take the sub-path off, and others pass it on.
        if self.root and scope["path"].startswith(f"{self.root}/"):
            path = scope["path"].removeprefix(self.root)
            scope = {**scope, "path": path, "raw_path": quote(path).encode()}

        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith(("/assets/", "/static/")):
                    headers["cache-control"] = "no-store"
            await send(message)

        request = Request(scope, receive)
        try:
            self._check_origin(request)
            self._check_login(request)
            self._check_route(scope["method"], scope["path"])
            if request.method == "POST":
                receive = _replay(await _checked_body(request), receive)
        except HTTPException as refusal:
            response = PlainTextResponse(refusal.detail, refusal.status_code, refusal.headers)
            await response(scope, receive, send_hardened)
        except ClientDisconnect:
            pass
        else:
            await self.app(scope, receive, send_hardened)

    def _check_origin(self, request: Request) -> None:
        headers = request.headers
        host = headers.get("host", "").lower()
        name = re.sub(r":\d+$", "", host)
        # A name rebound to 127.0.0.1 is same-origin to the browser. It cannot pass a login, so
        # with one any name may be used, as a reverse proxy needs.
        unprotected = self.local_name is not None and self.credentials is None
        if unprotected and name != self.local_name and not _LOCAL_HOST.fullmatch(name):
            raise HTTPException(403, "Open this page as localhost, or set a login.")
        own = (None, f"http://{host}", f"https://{host}")
        # Another port of localhost is "same-site", and Gradio trusts it.
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if headers.get("origin") not in own or (foreign and not _follows_link(request.scope)):
            raise HTTPException(403, "Other sites may not use this page.")

    def _check_login(self, request: Request) -> None:
        if self.credentials is None or request.scope["path"] == HEALTH:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic" or not secrets.compare_digest(
            given.encode(), self.credentials
        ):
            challenge = {"www-authenticate": 'Basic realm="askfirst", charset="UTF-8"'}
            raise HTTPException(401, "Log in to use this page.", challenge)

    def _check_route(self, method: str, path: str) -> None:
        if method in ("GET", "HEAD") and (path in self.routes or _GET.fullmatch(path)):
            return
        if method != "POST" or not (_POST.fullmatch(path) or _UNQUEUED.fullmatch(path)):
            raise HTTPException(404)


def _follows_link(scope: Scope) -> bool:
    destination = Headers(scope=scope).get("sec-fetch-dest")
    return (scope["method"], scope["path"], destination) == ("GET", "/", "document")


async def _checked_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The request is larger than {MAX_BODY // 2**20} MB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise too_large
    try:
        json.loads(body, object_hook=_refuse_files)
    except (ValueError, RecursionError):
        raise HTTPException(400, "The request is not JSON.") from None
    return bytes(body)


def _refuse_files(value: dict[str, Any]) -> None:
    # In any input, even a text box's, Gradio downloads what looks like a file, and in a chat
    # history it builds the component that the browser names.
    if "path" in value or "constructor_args" in value:
        raise HTTPException(400, "This page takes text only.")


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed
