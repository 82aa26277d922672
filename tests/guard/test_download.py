"""A model's download, from a hub on loopback that can break off."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from askfirst import Guard, ModelError
from askfirst.backends.engine.checkpoint import Checkpoint

COMMIT = "a" * 40
CONFIG = b'{"model_type": "llama", "num_hidden_layers": 1, "vocab_size": 1000000000}'
FILES = {"config.json": CONFIG, "one.safetensors": b"1" * 9000, "two.safetensors": b"2" * 9000}
ETAGS = {name: hashlib.sha1(content).hexdigest() for name, content in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        tree = [
            {"type": "file", "path": path, "size": len(FILES[path]), "oid": ETAGS[path]}
            for path in FILES
        ]
        listing = tree if "/tree/" in self.path else {"id": "clinic/model", "sha": COMMIT}
        body = FILES.get(name) or json.dumps(listing).encode()
        self.send_response(200)
        self.send_header("content-length", len(body))
        self.send_header("x-repo-commit", COMMIT)
        self.send_header("etag", ETAGS.get(name, "0"))
        self.end_headers()
        if self.command == "GET":
            self.server.fetched.append(name)
            self.wfile.write(body[:100] if name == self.server.cut else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fetched, server.cut = [], None
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's retries
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_broken_download_is_named_then_completed_and_never_repeated(hub):
    def find():
        hub.fetched.clear()
        return Checkpoint.find("clinic/model")

    hub.cut = "two.safetensors"
    with pytest.raises(ModelError, match="clinic/model could not be downloaded"):
        find()
    hub.cut = None
    assert [path.read_bytes() for path in find().weights] == list(FILES.values())[1:]
    assert [name for name in hub.fetched if name in FILES] == ["two.safetensors"]
    find()
    assert hub.fetched == []


def test_a_model_that_cannot_fit_is_refused_before_its_weights_are_fetched(hub):
    with pytest.raises(ModelError, match="GiB is free"):
        Guard.from_pretrained("clinic/model", audit=False)
    assert [name for name in hub.fetched if name in FILES] == ["config.json"]
    assert len(Checkpoint.find("clinic/model").weights) == 2
