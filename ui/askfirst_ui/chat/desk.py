"""Admits messages up to a bound, and runs each turn on a thread of its own."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from langchain_core.messages import AIMessageChunk
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from askfirst import Guard

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
REFRESH = 0.08
"""Seconds between updates of the page, which cost more than a small model's tokens."""


class Busy(Exception):
    """The queue is full."""


class Desk:
    """Deciding and answering have separate places, so long answers never hold up a decision."""

    def __init__(self, guard: Guard) -> None:
        settings = guard.parts.settings
        self._guard = guard
        self._capacity = settings.max_chats + settings.max_queue
        self._deciding = threading.Semaphore(settings.max_chats)
        self._answering = threading.Semaphore(settings.max_chats)
        self._pool = ThreadPoolExecutor(self._capacity, "askfirst-turn")
        self._stops: set[threading.Event] = set()

        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._decisions = Counter("askfirst_decisions", "Turns", ["decision"], registry=registry)
        self._refusals = Counter("askfirst_busy", "Messages turned away", registry=registry)
        self._failures = Counter("askfirst_failures", "Turns that failed", registry=registry)
        self._queue = Gauge("askfirst_queue_length", "Turns that wait", registry=registry)
        self._seconds = Histogram(
            "askfirst_seconds", "Time from arrival", ["stage"], buckets=SECONDS, registry=registry
        )

    async def reply(
        self, messages: Sequence[dict[str, str]], conversation: str, stop: threading.Event
    ) -> AsyncIterator[AIMessageChunk]:
        """The reply so far, each time that it grows. Setting `stop` or leaving cancels the turn."""
        if len(self._stops) >= self._capacity:
            self._refusals.inc()
            raise Busy
        self._stops.add(stop)
        chunks: list[AIMessageChunk] = []
        turn = asyncio.wrap_future(
            self._pool.submit(self._run, messages, conversation, stop, chunks)
        )
        try:
            shown = 0
            while not turn.done() or shown < len(chunks):
                await asyncio.wait([turn], timeout=REFRESH)
                if shown < (shown := len(chunks)):
                    yield chunks[0] + chunks[1:shown]
            await turn
        finally:
            stop.set()

    def close(self) -> None:
        """Cancel the turns that are running, and wait until each is on record."""
        for stop in list(self._stops):
            stop.set()
        self._pool.shutdown()

    def _run(
        self,
        messages: Sequence[dict[str, str]],
        conversation: str,
        stop: threading.Event,
        chunks: list[AIMessageChunk],
    ) -> None:
        arrived = time.perf_counter()
        stream = self._guard.stream(messages, {"configurable": {"conversation_id": conversation}})
        try:
            with self._failures.count_exceptions(), contextlib.closing(stream):
                with self._place(self._deciding):
                    if stop.is_set():
                        return
                    chunks.append(next(stream))
                decision = chunks[0].response_metadata["askfirst"]["decision"]
                self._decisions.labels(decision).inc()
                self._seconds.labels("decision").observe(time.perf_counter() - arrived)
                answers = decision == "answer"
                with self._place(self._answering) if answers else contextlib.nullcontext():
                    while not (answers and stop.is_set()) and (chunk := next(stream, None)):
                        chunks.append(chunk)
                self._seconds.labels("reply").observe(time.perf_counter() - arrived)
        finally:
            self._stops.discard(stop)

    @contextlib.contextmanager
    def _place(self, places: threading.Semaphore) -> Iterator[None]:
        with self._queue.track_inprogress():
            places.acquire()
        try:
            yield
        finally:
            places.release()
