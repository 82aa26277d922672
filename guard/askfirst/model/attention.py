"""Attention for packed batches: sequences lie end to end, unpadded, and each has its own cache."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

NAME = "askfirst_packed"
GROWTH = 64


@dataclass(eq=False)
class Context:
    """Tokens that the model has read, with their keys and values."""

    tokens: list[int] = field(default_factory=list)
    layers: dict[int, Tensor] = field(default_factory=dict)
    """By layer: (2, heads, capacity, head size)."""
    parent: "Context | None" = None
    """A fixed prompt that `tokens` start with. A layer copies its cache when it first runs."""

    @property
    def nbytes(self) -> int:
        return sum(cache.nbytes for cache in self.layers.values())

    def append(self, layer: int, keys: Tensor, values: Tensor, dtype: torch.dtype) -> Tensor:
        """Write (heads, new tokens, head size) after `tokens`, and return the layer's cache."""
        start = len(self.tokens)
        end = start + keys.shape[1]
        cache = self.layers.get(layer)
        if cache is None or cache.shape[2] < end:
            old = self.parent.layers[layer] if cache is None and self.parent else cache
            capacity = end + max(GROWTH, end // 8)
            cache = keys.new_empty(2, len(keys), capacity, keys.shape[2], dtype=dtype)
            if old is not None:
                cache[:, :, :start] = old[:, :, :start]
            self.layers[layer] = cache
        cache[0, :, start:end] = keys
        cache[1, :, start:end] = values
        return cache[:, :, :end].to(keys.dtype)


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    packed: list[tuple[Context, int]],
    cache_dtype: torch.dtype | None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """`packed` gives each sequence's context and its number of new tokens, in order."""
    layer: Any = module.layer_idx
    outputs, start = [], 0
    for context, count in packed:
        own = slice(start, start := start + count)
        cache = context.append(layer, key[0, :, own], value[0, :, own], cache_dtype or key.dtype)
        mask = _causal_mask(count, cache.shape[2], sliding_window, query.device)
        outputs.append(_attend_one(query[:, :, own], cache[:1], cache[1:], mask, scaling, softcap))
    return torch.cat([output.transpose(1, 2) for output in outputs], dim=1), None


def _causal_mask(new: int, total: int, window: int | None, device: torch.device) -> Tensor | None:
    if new == 1 and (window is None or total <= window):
        return None
    mask = torch.ones(new, total, dtype=torch.bool, device=device).tril_(total - new)
    return mask if window is None else mask.triu_(total - new - window + 1)


def _attend_one(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    scaling: float | None,
    softcap: float | None,
) -> Tensor:
    if softcap is None:
        return nn.functional.scaled_dot_product_attention(
            query, keys, values, mask, scale=scaling, enable_gqa=query.shape[1] != keys.shape[1]
        )
    # Gemma 2 caps its attention logits, which the fused kernel cannot do.
    groups = query.shape[1] // keys.shape[1]
    logits = query @ keys.repeat_interleave(groups, 1).mT * (scaling or query.shape[-1] ** -0.5)
    logits = (logits / softcap).tanh() * softcap
    if mask is not None:
        logits = logits.masked_fill(~mask, -torch.inf)
    return logits.softmax(-1) @ values.repeat_interleave(groups, 1)


AttentionInterface.register(NAME, attend)
