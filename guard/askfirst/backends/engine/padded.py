"""Batches in a few fixed shapes, which a CUDA graph can replay, with one attention call a layer.

Contexts keep their own caches. Before a pass each is copied into a static one, and afterwards its
new keys and values are copied back. That is two kernels a row, and nothing to allocate or evict.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from askfirst.backends.engine.attention import bias_of, weigh
from askfirst.backends.engine.context import Slot
from askfirst.backends.engine.forward import BATCH_TOKENS, Layers, Row, decoder_blocks, forward
from askfirst.backends.engine.graphs import Graphs

SIZES = ((1, 1), (4, 1), (8, 1), (16, 1), (1, 32), (1, 64), (1, 128), (1, 256), (4, 64), (4, 128))
"""(rows, new tokens), the cheapest first."""
SHORTEST = 256
"""Lengths double from here."""
PREPARED = (256, 512)
"""The lengths that are captured at the start. A longer one is captured when it is first needed."""
NEVER = 2**30
"""The position of padding, which no query has reached."""


class Shape(NamedTuple):
    rows: int
    tokens: int
    length: int
    """Of the static cache: a row's known tokens lie at its start, and its new ones at its end."""


class PaddedBatcher:
    def __init__(self, network: Any, slot: Slot, max_tokens: int, spare_bytes: int) -> None:
        """The static cache holds the longest context, or up to eight if `spare_bytes` allows."""
        self._network, self._slot = network, slot
        self._depth = len(decoder_blocks(network))
        self._longest = max_tokens + BATCH_TOKENS
        contexts = spare_bytes // (self._longest * self._depth * slot.nbytes)
        self._room = self._longest * min(max(contexts, 1), 8)
        size = self._room * self._depth * slot.nbytes // slot.dtype.itemsize
        self._static = torch.zeros(size, dtype=slot.dtype, device=slot.device)
        self.graphs = Graphs(slot.device)

    def fits(self, sizes: Sequence[tuple[int, int]]) -> bool:
        return self._shape(sizes) is not None

    def prepare(self, layers: Layers) -> None:
        for length in PREPARED:
            for rows, tokens in SIZES:
                if rows * length <= self._room and (tokens > 1 or not layers):
                    self._capture(Shape(rows, tokens, length), layers)

    def run(self, rows: Sequence[Row], layers: Layers) -> Tensor:
        shape = self._shape([(row.known, len(row.tokens)) for row in rows])
        assert shape is not None
        self._capture(shape, layers)
        static = self._view(shape, layers)
        # For each row: its tokens, padded on the left; how many they are; how many come before.
        inputs = np.zeros((shape.rows, shape.tokens + 2), dtype=np.int64)
        inputs[:, -2] = 1
        for index, row in enumerate(rows):
            inputs[index, -2 - len(row.tokens) :] = [*row.tokens, len(row.tokens), row.known]
            static[:, :, index, :, : row.known] = row.cache[..., : row.known, :]
        output = self.graphs.run((shape, layers), torch.from_numpy(inputs))
        for index, row in enumerate(rows):
            new = static[:, :, index, :, -len(row.tokens) :]
            row.cache[..., row.known : row.known + len(row.tokens), :] = new
        if not layers:
            return output[: len(rows)]
        return torch.cat([output[:, i, -len(row.tokens) :] for i, row in enumerate(rows)], dim=1)

    def reset(self) -> None:
        self._static.zero_()  # a hidden key has weight 0, but 0 times NaN is NaN

    def _shape(self, sizes: Sequence[tuple[int, int]]) -> Shape | None:
        known, most = map(max, zip(*sizes, strict=True))
        for count, tokens in SIZES:
            doubled = max(SHORTEST, 1 << (known + tokens - 1).bit_length())
            shape = Shape(count, tokens, min(doubled, self._longest))
            if count >= len(sizes) and tokens >= most and count * shape.length <= self._room:
                return shape
        return None

    def _view(self, shape: Shape, layers: Layers) -> Tensor:
        depth = layers[-1] if layers else self._depth
        sizes = (depth, 2, shape.rows, self._slot.heads, shape.length, self._slot.size)
        return self._static[: math.prod(sizes)].view(sizes)

    def _capture(self, shape: Shape, layers: Layers) -> None:
        if (shape, layers) in self.graphs:
            return

        def step(inputs: Tensor) -> Tensor:
            layout = _Padded(self._view(shape, layers), inputs)
            return forward(self._network, layout, inputs[:, :-2], layout.queries, layers, 1)

        # Two unlike inputs, so that a value frozen into the graph would show.
        trials = torch.randint(100, (2, shape.rows, shape.tokens + 2), generator=torch.Generator())
        trials[0, :, -2:] = torch.tensor([1, 0])
        trials[1, :, -2:] = torch.tensor([shape.tokens, (shape.length - shape.tokens) // 2])
        try:
            self.graphs.add((shape, layers), step, *trials)
        finally:
            self._view(shape, layers).zero_()


class _Padded:
    def __init__(self, static: Tensor, inputs: Tensor) -> None:
        self._static = static
        self._biases: dict[int | None, Tensor] = {}
        tokens, counts, known = inputs.shape[1] - 2, inputs[:, -2:-1], inputs[:, -1:]
        offsets = torch.arange(tokens, device=inputs.device) - (tokens - counts)
        past = torch.arange(static.shape[4] - tokens, device=inputs.device)
        # Padding stands where its row's first token does, so that it has a key to attend to.
        self.queries = known + offsets.clamp(min=0)
        parts = past.where(past < known, NEVER), self.queries.where(offsets >= 0, NEVER)
        self._keys = torch.cat(parts, dim=1)

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, window: int | None, **how: Any
    ) -> Tensor:
        _, heads, tokens, _ = query.shape
        keys, values = self._static[layer]
        keys[:, :, -tokens:] = key
        values[:, :, -tokens:] = value
        groups = heads // key.shape[1]
        if window not in self._biases:
            queries = self.queries.repeat(1, groups)
            self._biases[window] = bias_of(queries, self._keys, window, query.dtype)[:, None]
        return weigh(query, keys, values, self._biases[window], **how)
