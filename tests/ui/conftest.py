"""A real browser, and real servers on loopback for it to visit."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from waiting import PATIENCE

TESTS = Path(__file__).parents[1]
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-pings",
    # A page that tries to leave is recorded, and gets nowhere.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


# Playwright keeps an event loop running in this thread, so it must be gone before async tests.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)
        yield browser
        browser.close()


@pytest.fixture
def requested():
    """Every URL that `page` asked for, whether or not the browser let it."""
    return []


@pytest.fixture
def page(browser, requested):
    """A fresh tab. The test fails if the tab asks for anything beyond loopback."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE * 1000)
    context.on("request", lambda request: requested.append(request.url))
    yield context.new_page()
    context.close()
    hosts = {urlsplit(url).hostname for url in requested if url.startswith(("http", "ws"))}
    assert hosts <= {"127.0.0.1", "localhost"}


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    console: Path
    temp: Path


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """`with running(*python_arguments, **environment) as server`, on a free ASKFIRST_PORT."""

    @contextmanager
    def run(*arguments, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        console = tmp_path_factory.mktemp("server") / "console.txt"
        temp = tmp_path_factory.mktemp("temp")
        ours = {"ASKFIRST_PORT": str(port), "TMPDIR": str(temp), "PYTHONPATH": str(TESTS)}
        environment = os.environ | ours | environment
        with console.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, *arguments], env=environment, stdout=output, stderr=output
            )
        try:
            while "Open http" not in console.read_text():
                assert process.poll() is None, console.read_text()
                time.sleep(0.05)
            url = f"http://127.0.0.1:{port}"
            httpx.get(f"{url}/health", timeout=PATIENCE).raise_for_status()
            yield Server(process, url, console, temp)
        finally:
            process.kill()
            process.wait()

    return run
