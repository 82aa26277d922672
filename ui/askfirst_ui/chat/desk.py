"""Admits messages up to a bound, and runs each turn on a thread of its own."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.runnables import RunnableConfig

from askfirst import Guard
from askfirst_ui.chat.meters import Meters

REFRESH = 0.08
"""Seconds between updates of the page, which cost more than a small model's tokens."""
TRIAGE_WAIT = 0.5
"""Seconds that a message which found the queue full may wait to be checked for red flags."""


class Busy(Exception):
    """The queue is full."""


@dataclass(eq=False)
class Job:
    messages: Sequence[BaseMessage]
    config: RunnableConfig
    stop: threading.Event
    chunks: list[AIMessageChunk] = field(default_factory=list)
    arrived: float = field(default_factory=time.perf_counter)


class Desk:
    """Deciding and answering have separate places, so long answers never hold up a decision."""

    def __init__(self, guard: Guard) -> None:
        settings = guard.settings
        self.capacity = settings.max_chats + settings.max_queue
        self.meters = Meters()
        self._guard = guard
        self._admitted: set[Job] = set()
        self._deciding = threading.Semaphore(settings.max_chats)
        self._answering = threading.Semaphore(settings.max_chats)
        self._closing = False
        self._triage = asyncio.Lock()
        self._pool = ThreadPoolExecutor(self.capacity, "askfirst-turn")

    async def reply(
        self, messages: Sequence[BaseMessage], conversation: str, stop: threading.Event
    ) -> AsyncIterator[AIMessageChunk]:
        """The reply so far, each time that it grows. Setting `stop` or leaving cancels the turn."""
        job = Job(messages, {"configurable": {"conversation_id": conversation}}, stop)
        turn = asyncio.ensure_future(self._serve(job))
        try:
            shown = 0
            while not turn.done() or shown < len(job.chunks):
                await asyncio.wait([turn], timeout=REFRESH)
                if shown < (shown := len(job.chunks)):
                    yield job.chunks[0] + job.chunks[1:shown]
            await turn
        finally:
            stop.set()

    def close(self) -> None:
        """Cancel the turns that are running, and wait until each is on record."""
        self._closing = True
        for job in list(self._admitted):
            job.stop.set()
        self._pool.shutdown()

    async def _serve(self, job: Job) -> None:
        try:
            await (self._admit if len(self._admitted) < self.capacity else self._turn_away)(job)
        except Exception as error:
            (self.meters.refusals if isinstance(error, Busy) else self.meters.failures).inc()
            raise

    async def _admit(self, job: Job) -> None:
        self._admitted.add(job)
        try:
            await asyncio.wrap_future(self._pool.submit(self._run, job))
        finally:
            self._admitted.remove(job)

    async def _turn_away(self, job: Job) -> None:
        """Unless it is an emergency. One is checked at a time, or a crowd would starve the rest."""
        try:
            await asyncio.wait_for(self._triage.acquire(), TRIAGE_WAIT)
        except TimeoutError:
            raise Busy from None
        try:
            if not await asyncio.to_thread(self._advise, job):
                raise Busy
        finally:
            self._triage.release()

    def _run(self, job: Job) -> None:
        with contextlib.closing(self._guard.stream(job.messages, job.config)) as stream:
            with self._place(self._deciding):
                if job.stop.is_set():
                    if not self._closing:  # the next message must not silence an emergency
                        self._advise(job)
                    return
                job.chunks.append(next(stream))
            answers = self._count(job) == "answer"
            with self._place(self._answering) if answers else contextlib.nullcontext():
                while not (answers and job.stop.is_set()) and (chunk := next(stream, None)):
                    job.chunks.append(chunk)
        self.meters.seconds.labels("reply").observe(time.perf_counter() - job.arrived)

    def _advise(self, job: Job) -> bool:
        """Reply only if it is an emergency, and say whether it was."""
        if self._guard.assess(job.messages, job.config).decision != "escalate":
            return False
        job.chunks += list(self._guard.stream(job.messages, job.config))
        self._count(job)
        return True

    def _count(self, job: Job) -> str:
        decision: str = job.chunks[0].response_metadata["askfirst"]["decision"]
        self.meters.decisions.labels(decision).inc()
        self.meters.seconds.labels("decision").observe(time.perf_counter() - job.arrived)
        return decision

    @contextlib.contextmanager
    def _place(self, places: threading.Semaphore) -> Iterator[None]:
        with self.meters.waiting.track_inprogress():
            places.acquire()
        try:
            yield
        finally:
            places.release()
