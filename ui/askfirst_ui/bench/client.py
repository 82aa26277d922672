"""Talks to the web chat over HTTP, as its page does."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

import httpx


class ChatClient:
    """One browser tab."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._session = uuid.uuid4().hex

    def send(self, text: str) -> Iterator[dict[str, Any]]:
        """Yield the server's updates to the page. The last holds the whole conversation."""
        # The message box's handler is the first that the page wires.
        message = {"data": [None, text], "fn_index": 0, "session_hash": self._session}
        # httpx's own encoder refuses lone surrogates, which a browser sends escaped.
        body, headers = json.dumps(message), {"content-type": "application/json"}
        self._http.post("/gradio_api/queue/join", content=body, headers=headers).raise_for_status()
        session = {"session_hash": self._session}
        with self._http.stream("GET", "/gradio_api/queue/data", params=session) as events:
            for line in filter(None, events.iter_lines()):
                event = json.loads(line.removeprefix("data: "))
                if "output" in event:
                    yield event["output"]
                if event["msg"] == "process_completed":
                    return
