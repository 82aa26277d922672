"""Keeps conversations' contexts between turns, within a memory bound."""

import threading
from collections.abc import Hashable

from cachetools import LRUCache

from askfirst.model.attention import Context


class ContextCache:
    """A context is lent to one caller at a time, and only to one that names its key."""

    def __init__(self, max_bytes: int) -> None:
        self._contexts: LRUCache[Hashable, Context] = LRUCache(max_bytes, lambda kept: kept.nbytes)
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> Context | None:
        with self._lock:
            return self._contexts.pop(key, None)

    def put(self, key: Hashable, context: Context) -> None:
        if context.nbytes <= self._contexts.maxsize:
            with self._lock:
                self._contexts[key] = context
