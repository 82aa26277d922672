"""More clients than the real chat has room for, while its answer server holds every answer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
from models import SMALL
from openai_server import OpenAIServer
from samples import CLEAR, URGENT
from waiting import until

from askfirst_db import AuditLog
from askfirst_ui.bench.client import ChatClient
from askfirst_ui.chat.desk import Desk

COMMAND = ("-c", "from askfirst_ui.cli import main; main()", "chat")
ROOM = 8 + 32


def test_a_full_chat_says_busy_lets_an_emergency_through_and_loses_nothing(running, tmp_path):
    answers = OpenAIServer()
    answers.released.clear()
    remote = {"ASKFIRST_ANSWER_URL": answers.url, "ASKFIRST_ANSWER_MODEL": "big"}
    remote["ASKFIRST_ANSWER_TIMEOUT"] = "3600"
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    with (
        running(
            *COMMAND, ASKFIRST_MODEL=SMALL, ASKFIRST_DB=str(tmp_path / "log"), **remote
        ) as chat,
        httpx.Client(base_url=chat.url, timeout=None, limits=limits) as http,
        ThreadPoolExecutor(ROOM) as crowd,
    ):

        def ask(text):
            *_, last = ChatClient(http).send(text)
            return str(last["data"][0])

        def is_full():
            metrics = http.get("/metrics").text
            assert "askfirst_failures_total 0" in metrics
            return f'{{decision="answer"}} {ROOM}' in metrics and "queue_length 32" in metrics

        try:
            replies = crowd.map(ask, [CLEAR] * ROOM)
            until(is_full)
            assert "is busy" in ask(CLEAR)
            assert "may be an emergency" in ask(URGENT)
            assert is_full()
        finally:
            answers.released.set()
        assert all("kill bacteria" in reply for reply in replies)
        assert "kill bacteria" in ask(CLEAR)
    answers.shutdown()
    with AuditLog(tmp_path / "log") as log:
        assert log.stats().decisions == {"answer": ROOM + 1, "escalate": 1}
        assert log.stats().endings == {"done": ROOM + 2}


async def test_a_message_stopped_before_it_is_read_still_gets_emergency_advice(guard):
    desk, stop = Desk(guard), threading.Event()
    stop.set()
    for text, replies in ((CLEAR, 0), (URGENT, 1)):
        chunks = [c async for c in desk.reply([{"role": "user", "content": text}], "c", stop)]
        assert (
            sum("may be an emergency" in chunk.text for chunk in chunks) == len(chunks) == replies
        )
    desk.close()
