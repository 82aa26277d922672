"""What the model has read: tokens with their keys and values, and where they wait between turns."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor

GROWTH = 64


class Slot(NamedTuple):
    """What one layer keeps of one token: a key and a value, each of this form."""

    heads: int
    size: int
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, config: Any, dtype: torch.dtype, device: torch.device) -> "Slot":
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        return cls(heads, size, dtype, device)

    @property
    def nbytes(self) -> int:
        return 2 * self.heads * self.size * self.dtype.itemsize


@dataclass(eq=False)
class Context:
    tokens: list[int] = field(default_factory=list)
    cache: Tensor | None = None
    """(layers, 2, heads, capacity, head size)"""
    shared: bool = False
    """The cache is a fixed prompt's, and must be copied before it is written to."""

    @property
    def nbytes(self) -> int:
        return 0 if self.cache is None else self.cache.nbytes

    def reserve(self, length: int, depth: int, slot: Slot) -> Tensor:
        """The cache, with room for `length` tokens in `depth` layers."""
        old = self.cache
        if old is not None and not self.shared and old.shape[3] >= length:
            return old[:depth]
        capacity = length + max(GROWTH, length // 8)
        shape = (depth, 2, slot.heads, capacity, slot.size)
        cache = torch.empty(shape, dtype=slot.dtype, device=slot.device)
        if old is not None:
            known = len(self.tokens)
            cache[..., :known, :] = old[:depth, ..., :known, :]
        self.cache, self.shared = cache, False
        return cache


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
