"""More clients than the real chat has room for, while its answer server holds every answer."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from models import SMALL
from openai_server import OpenAIServer
from samples import CLEAR, URGENT

from askfirst_db import AuditLog
from askfirst_ui.bench.client import ChatClient

COMMAND = ("-c", "from askfirst_ui.cli import main; main()", "chat")
ROOM = 8 + 32


def test_a_full_chat_says_busy_lets_an_emergency_through_and_loses_nothing(running, tmp_path):
    answers = OpenAIServer()
    answers.released.clear()
    remote = {"ASKFIRST_ANSWER_URL": answers.url, "ASKFIRST_ANSWER_MODEL": "big"}
    limits = httpx.Limits(max_connections=None)
    with (
        running(
            *COMMAND, ASKFIRST_MODEL=SMALL, ASKFIRST_DB=str(tmp_path / "log"), **remote
        ) as chat,
        httpx.Client(base_url=chat.url, timeout=120, limits=limits) as http,
        ThreadPoolExecutor(ROOM) as crowd,
    ):

        def ask(text):
            *_, last = ChatClient(http).send(text)
            return str(last["data"][0])

        try:
            replies = crowd.map(ask, [CLEAR] * ROOM)
            while f'{{decision="answer"}} {ROOM}' not in (metrics := http.get("/metrics").text):
                assert "askfirst_failures_total 0" in metrics
                time.sleep(0.1)
            assert "is busy" in ask(CLEAR)
            assert "may be an emergency" in ask(URGENT)
            assert "askfirst_queue_length 32" in http.get("/metrics").text
        finally:
            answers.released.set()
        assert all("kill bacteria" in reply for reply in replies)
        assert "kill bacteria" in ask(CLEAR)
    answers.shutdown()
    with AuditLog(tmp_path / "log") as log:
        assert log.stats().decisions == {"answer": ROOM + 1, "escalate": 1}
        assert log.stats().endings == {"done": ROOM + 2}
