"""The shared server, around a small page that misbehaves. Run as a script, this file serves it."""

import json
import socket
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect
from waiting import PATIENCE, until

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_ui import address
from askfirst_ui.firewall import MAX_BODY

SECRET = "my private symptom"


def serve_echo():
    import gradio as gr

    from askfirst_ui import server

    def echo(text):
        if text.startswith("raise"):
            raise ValueError(text)
        try:
            yield text
            while text == "forever":
                time.sleep(0.05)
                yield text
        finally:
            print(f"reply of {len(text)} closed", flush=True)

    def broken(text: str):
        raise ValueError(text)

    with gr.Blocks() as blocks:
        box = gr.Textbox(label="Message")
        box.submit(echo, box, gr.Markdown(elem_id="echo"))
    settings = Settings.load()
    page = {"/broken": broken, "/sessions": lambda: len(blocks.state_holder.session_data)}
    server.LINGER = timedelta(seconds=1)
    server.serve(blocks, address.listen(settings, 1), settings, routes=page)
    print("shut down")


@pytest.fixture(scope="module")
def server(running):
    with running(__file__) as server:
        yield server


@pytest.fixture
def neighbour():
    """Another site, on another port of this machine. It notes what it is asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(self.path)
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.asked, site.url = [], f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


def join(server, value, **options):
    body = json.dumps({"data": [value], "fn_index": 0, "session_hash": "s"})
    headers = {"content-type": "application/json"} | options.pop("headers", {})
    url = f"{server.url}/gradio_api/queue/join"
    return httpx.post(url, content=body, headers=headers, timeout=PATIENCE, **options)


def events(server, **options):
    url = f"{server.url}/gradio_api/queue/data?session_hash=s"
    return httpx.stream("GET", url, timeout=PATIENCE, **options)


def listen(public=False, **settings):
    return address.listen(Settings.load(**settings), default_port=0, public=public)


def test_a_busy_port_is_one_line():
    with listen() as taken, pytest.raises(InputError, match="is busy"):
        listen(port=taken.getsockname()[1])


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": "0.0.0.0", "public_without_login": True},
        {"login": "no-password"},
        {"login": "user:"},
    ],
)
def test_a_missing_or_malformed_login_is_refused(settings):
    with pytest.raises(InputError, match="USER:PASSWORD"):
        listen(**settings)


@pytest.mark.parametrize("settings", [{"login": "a:b"}, {"public": True}])
def test_a_login_or_a_named_waiver_allows_any_address(settings, monkeypatch):
    bound = []
    monkeypatch.setattr(
        socket, "create_server", lambda at, **_: bound.append(at) or socket.socket()
    )
    listen(host="0.0.0.0", **settings).close()
    assert bound == [("0.0.0.0", 0)]


def test_only_the_pages_own_routes_are_open(server, neighbour):
    with httpx.Client(base_url=server.url) as client:
        assert client.get("/config").json()["analytics_enabled"] is False
        for path in (f"file={neighbour.url}", f"proxy={neighbour.url}", "runs", "deep_link"):
            assert client.get(f"/gradio_api/{path}").status_code == 404
        for path in ("/monitoring", "/docs", "/openapi.json", f"/static/..%2F..%2F{__file__}"):
            assert client.get(path).status_code in (403, 404)
        assert client.post("/gradio_api/upload", files={"files": b"x"}).status_code == 404
        skipping_the_queue = client.post("/gradio_api/run/echo", json={"data": ["x"]})
        assert skipping_the_queue.status_code == 404


def test_an_input_cannot_name_a_file_or_a_component(server, neighbour):
    file = {"path": neighbour.url, "meta": {"_type": "gradio.FileData"}}
    component = {"component": "image", "value": neighbour.url, "constructor_args": {}}
    assert [join(server, [value]).status_code for value in (file, component)] == [400, 400]


def test_bodies_are_capped_with_or_without_a_length(server):
    assert join(server, "x" * MAX_BODY).status_code == 413
    chunks = (b" " * 2**20 for _ in range(9))
    assert httpx.post(f"{server.url}/gradio_api/queue/join", content=chunks).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.test"},
        {"host": "127.0.0.1.rebound.test"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_other_origins_are_refused(server, headers):
    assert httpx.get(f"{server.url}/config", headers=headers).status_code == 403
    assert join(server, "x", headers=headers).status_code == 403


def test_errors_leave_no_text_in_the_console_the_reply_or_temporary_files(server):
    join(server, f"raise {SECRET}")
    with events(server) as response:
        reply = response.read().decode()
    assert httpx.get(f"{server.url}/broken", params={"text": SECRET}).status_code == 500
    httpx.get(f"{server.url}/health")
    console = server.console.read_text()
    assert '"success":false' in reply
    assert console.count("ValueError (its message is withheld)") == 2
    assert SECRET not in console + reply
    assert not [path for path in server.temp.rglob("*") if path.is_file()]


def test_markdown_cannot_call_another_origin(server, neighbour, page):
    page.goto(server.url)
    page.get_by_label("Message").fill(f"![]({neighbour.url}/a) <video src='{neighbour.url}/b'>")
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.keyboard.press("Enter")
    expect(page.locator("#echo img")).to_have_js_property("complete", True)
    assert neighbour.asked == []


def test_a_neighbouring_page_can_link_here_but_not_read_or_frame(server, neighbour, page):
    page.goto(neighbour.url)
    read = "url => fetch(url + '/config').then(() => 'read', () => 'refused')"
    assert page.evaluate(read, server.url) == "refused"
    page.set_content(f"<iframe src='{server.url}'></iframe><a href='{server.url}'>link</a>")
    assert page.frames[1].url.startswith("chrome-error")
    page.get_by_text("link").click()
    expect(page.get_by_label("Message")).to_be_visible()


def test_a_closed_tab_is_forgotten_and_an_open_one_is_not(server, page):
    def sessions():
        return httpx.get(f"{server.url}/sessions").json()

    page.goto(server.url)
    page.evaluate("() => { window.beat = new EventSource('/gradio_api/heartbeat/s') }")
    join(server, "x")
    with events(server) as response:
        response.read()
    time.sleep(2.5)
    before = sessions()
    page.close()
    until(lambda: sessions() < before)
    assert sessions() == before - 1


def test_login_covers_all_but_health_and_sigterm_closes_replies(running):
    with running(__file__, ASKFIRST_LOGIN="ann:pä:ss") as server:
        for path in ("/", "/config", "/broken", "/gradio_api/heartbeat/s"):
            assert httpx.get(server.url + path).status_code == 401
        assert join(server, "x", auth=("ann", "wrong")).status_code == 401
        assert join(server, "forever", auth=("ann", "pä:ss")).status_code == 200
        with events(server, auth=("ann", "pä:ss")) as response:
            lines = response.iter_lines()
            next(line for line in lines if "forever" in line)
            server.process.terminate()
            assert server.process.wait(PATIENCE) == 0
        assert server.console.read_text().splitlines()[1:] == ["reply of 7 closed", "shut down"]


if __name__ == "__main__":
    serve_echo()
