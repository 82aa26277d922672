"""Batches with no padding: rows lie end to end, and each attends to its own cache in turn."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from askfirst.backends.engine.attention import bias_of, weigh
from askfirst.backends.engine.forward import BATCH_TOKENS, Layers, Row, forward


class PackedBatcher:
    def __init__(self, network: Any) -> None:
        self._network = network

    def fits(self, sizes: Sequence[tuple[int, int]]) -> bool:
        return sum(new for _, new in sizes) <= BATCH_TOKENS

    def prepare(self, layers: Layers) -> None:
        pass

    def run(self, rows: Sequence[Row], layers: Layers) -> Tensor:
        device = rows[0].cache.device
        tokens = torch.tensor([[token for row in rows for token in row.tokens]], device=device)
        positions = torch.cat([_positions(row)[row.known :] for row in rows])[None]
        last = torch.tensor([len(row.tokens) for row in rows], device=device).cumsum(0) - 1
        output = forward(self._network, _Packed(rows), tokens, positions, layers, last)
        return output[:, 0] if layers else output

    def reset(self) -> None:
        pass


class _Packed:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._biases: dict[int | None, list[Tensor]] = {}

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, window: int | None, **how: Any
    ) -> Tensor:
        if window not in self._biases:
            self._biases[window] = [_bias(row, window, query.dtype) for row in self._rows]
        outputs, start = [], 0
        for row, bias in zip(self._rows, self._biases[window], strict=True):
            own = slice(start, start + len(row.tokens))
            kept = row.cache[layer, :, :, : row.known + len(row.tokens)]
            kept[0, :, row.known :] = key[0, :, own]
            kept[1, :, row.known :] = value[0, :, own]
            keys, values = kept.to(query.dtype).split(1)
            outputs.append(weigh(query[:, :, own], keys, values, bias, **how).transpose(1, 2))
            start = own.stop
        return torch.cat(outputs, dim=1)


def _positions(row: Row) -> Tensor:
    return torch.arange(row.known + len(row.tokens), device=row.cache.device)


def _bias(row: Row, window: int | None, dtype: torch.dtype) -> Tensor:
    positions = _positions(row)
    return bias_of(positions[row.known :], positions, window, dtype)
