"""Keeps conversations' contexts between turns, within a memory bound."""

import threading
from collections.abc import Hashable

from askfirst.model.attention import Context


class ContextCache:
    """A context is lent to one caller at a time, and only to one that names its key."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._contexts: dict[Hashable, tuple[Context, int]] = {}
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> Context | None:
        with self._lock:
            return self._contexts.pop(key, (None, 0))[0]

    def put(self, key: Hashable, context: Context) -> None:
        with self._lock:
            self._contexts[key] = context, context.nbytes
            while sum(size for _, size in self._contexts.values()) > self._max_bytes:
                del self._contexts[next(iter(self._contexts))]
