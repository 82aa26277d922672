"""Runs work on threads, which the model's runner turns into batches."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

THREADS = 12


def progress(items: Sequence[T], title: str) -> Iterator[T]:
    """With a `title`, show progress and the time left on stderr."""
    if not title:
        yield from items
        return
    # Left to itself, Rich would send what the caller prints to stderr as well.
    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        yield from bar.track(items, description=title)


def in_order(work: Callable[[T], R], items: Sequence[T], title: str = "") -> Iterator[R]:
    pool = ThreadPoolExecutor(THREADS)
    started = (pool.submit(work, item) for item in items)
    running = deque(itertools.islice(started, 4 * THREADS))
    try:
        for _ in progress(items, title):
            yield running.popleft().result()
            running.extend(itertools.islice(started, 1))
    finally:
        pool.shutdown(cancel_futures=True)


async def unbroken(work: Callable[[], T], abandon: Callable[[T, BaseException], None]) -> T:
    """Do `work` on a thread. It outlives a cancelled caller, so `abandon` gets its result."""
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError as error:
        await asyncio.to_thread(abandon, await running, error)
        raise
