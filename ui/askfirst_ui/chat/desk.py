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


class Places:
    """A bounded number of places, with a bounded queue before them."""

    def __init__(self, places: int, queue: int, waiting: Gauge) -> None:
        self._tickets = threading.Semaphore(places + queue)
        self._places = threading.Semaphore(places)
        self._waiting = waiting

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        if not self._tickets.acquire(blocking=False):
            raise Busy
        with self._waiting.track_inprogress():
            self._places.acquire()
        try:
            yield
        finally:
            self._places.release()
            self._tickets.release()


class Desk:
    """Deciding and answering have separate places, so long answers never hold up a decision."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._stops: set[threading.Event] = set()

        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._decisions = Counter("askfirst_decisions", "Turns", ["decision"], registry=registry)
        self._refusals = Counter("askfirst_busy", "Messages turned away", registry=registry)
        self._failures = Counter("askfirst_failures", "Turns that failed", registry=registry)
        queue = Gauge("askfirst_queue_length", "Turns that wait", registry=registry)
        self._seconds = Histogram(
            "askfirst_seconds", "Time from arrival", ["stage"], buckets=SECONDS, registry=registry
        )

        places, waiting = guard.parts.settings.max_chats, guard.parts.settings.max_queue
        self._deciding = Places(places, waiting, queue)
        self._answering = Places(places, waiting, queue)
        # One thread more than both can hold, so that one is always free to say "busy".
        self._pool = ThreadPoolExecutor(2 * (places + waiting) + 1, "askfirst-turn")

    async def reply(
        self, messages: Sequence[dict[str, str]], conversation: str, stop: threading.Event
    ) -> AsyncIterator[AIMessageChunk]:
        """The reply so far, each time that it grows. Setting `stop` or leaving cancels the turn."""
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
            with contextlib.closing(stream):
                with self._deciding.take():
                    if stop.is_set():
                        return
                    chunks.append(next(stream))
                decision = chunks[0].response_metadata["askfirst"]["decision"]
                self._decisions.labels(decision).inc()
                self._seconds.labels("decision").observe(time.perf_counter() - arrived)
                answers = decision == "answer"
                with self._answering.take() if answers else contextlib.nullcontext():
                    while not (answers and stop.is_set()) and (chunk := next(stream, None)):
                        chunks.append(chunk)
                self._seconds.labels("reply").observe(time.perf_counter() - arrived)
        except Exception as error:
            (self._refusals if isinstance(error, Busy) else self._failures).inc()
            raise
        finally:
            self._stops.discard(stop)
