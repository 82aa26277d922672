"""An OpenAI-compatible server on loopback that knows a few answers, and can be made to fail."""

import contextlib
import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class OpenAIServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def streams(self):
        return [request for request in self.requests if request.get("stream")]

    def reset(self):
        self.fault = None
        self.logprobs = True
        self.refused = set()
        """Options that get HTTP 400."""
        self.thinks = 0
        """Tokens spent before the first word."""
        self.says = None
        self.finish = "stop"
        self.words = ["Antibiotics ", "kill ", "bacteria."]
        self.requests = []
        self.released = threading.Event()
        self.released.set()


def _alternates(messages):
    """As the templates of Mistral and Gemma demand."""
    roles = "".join(message["role"][0] for message in messages)
    return re.fullmatch("s?u(au)*", roles)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        key, fault = self.headers["authorization"], self.server.fault
        self.server.requests.append(body | {"key": key})
        if body.get("stream"):
            self.server.released.wait()
        if self.server.refused & set(body) or not _alternates(body["messages"]):
            fault = 400
        if fault == "timeout":
            self.rfile.read()  # until the client hangs up
            return
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header(
            "content-type", "text/event-stream" if body.get("stream") else "application/json"
        )
        self.end_headers()
        if isinstance(fault, int):
            self._write(json.dumps({"error": {"message": f"Refused {key}"}}))
        elif body.get("stream"):
            for word in self.server.words:
                self._event({"delta": {"role": "assistant", "content": word}})
            if fault == "endless":
                self._drone()
            elif fault != "cut":
                self._event({"delta": {}, "finish_reason": self.server.finish})
                self._write("data: [DONE]\n\n")
        else:
            word = "No" if "virus" in body["messages"][-1]["content"] else "Yes"
            word = self.server.says or word
            if body.get("max_tokens", body.get("max_completion_tokens", 999)) <= self.server.thinks:
                word = ""
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": word},
                "finish_reason": "stop",
            }
            if body.get("logprobs") and self.server.logprobs:
                top = [{"token": word, "logprob": math.log(0.9)}, {"token": "Um", "logprob": -3}]
                choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
            self._write(json.dumps({"id": "1", "model": "big", "choices": [choice]}))

    def _drone(self):
        with contextlib.suppress(ConnectionError):
            while True:
                self._event({"delta": {"content": "and on "}})
                time.sleep(0.05)

    def _event(self, choice):
        chunk = {"id": "1", "model": "big", "choices": [{"index": 0, **choice}]}
        self._write(f"data: {json.dumps(chunk)}\n\n")

    def _write(self, text):
        self.wfile.write(text.encode())
