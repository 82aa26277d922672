"""Batches with no padding: rows lie end to end, and each attends to its own cache in turn."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from askfirst.backends.engine.attention import bias_of, weigh
from askfirst.backends.engine.forward import BATCH_TOKENS, Layers, Row, forward


class PackedBatcher:
    def __init__(self, network: Any, exact: bool) -> None:
        """With `exact`, hidden states come out the same however their text was cut into steps.

        Coarse rounding turns the last bit of a float32 sum into a visible change of a score, so
        attention is then summed in float64.
        """
        self._network, self._exact = network, exact

    def fits(self, sizes: Sequence[tuple[int, int]]) -> bool:
        return sum(new for _, new in sizes) <= BATCH_TOKENS

    def prepare(self, layers: Layers) -> None:
        pass

    def run(self, rows: Sequence[Row], layers: Layers) -> Tensor:
        device = rows[0].cache.device
        tokens = torch.tensor([[token for row in rows for token in row.tokens]], device=device)
        positions = torch.cat([_positions(row)[row.known :] for row in rows])[None]
        last = torch.tensor([len(row.tokens) for row in rows], device=device).cumsum(0) - 1
        layout = _Packed(rows, torch.float64 if self._exact and layers else None)
        output = forward(self._network, layout, tokens, positions, layers, last)
        return output[:, 0] if layers else output

    def reset(self) -> None:
        pass


class _Packed:
    def __init__(self, rows: Sequence[Row], dtype: torch.dtype | None) -> None:
        self._rows, self._dtype = rows, dtype
        self._biases: dict[int | None, list[Tensor]] = {}

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, window: int | None, **how: Any
    ) -> Tensor:
        query = query.to(self._dtype)
        groups = query.shape[1] // key.shape[1]
        if window not in self._biases:
            biases = (_bias(row, window, query.dtype) for row in self._rows)
            self._biases[window] = [bias.repeat(groups, 1) for bias in biases]
        outputs, start = [], 0
        for row, bias in zip(self._rows, self._biases[window], strict=True):
            own = slice(start, start + len(row.tokens))
            kept = row.cache[layer, :, :, : row.known + len(row.tokens)]
            kept[0, :, row.known :] = key[0, :, own]
            kept[1, :, row.known :] = value[0, :, own]
            keys, values = kept.to(query.dtype).split(1)
            outputs.append(weigh(query[:, :, own], keys, values, bias, **how))
            start = own.stop
        return torch.cat(outputs, dim=1).to(key.dtype)


def _positions(row: Row) -> Tensor:
    return torch.arange(row.known + len(row.tokens), device=row.cache.device)


def _bias(row: Row, window: int | None, dtype: torch.dtype) -> Tensor:
    positions = _positions(row)
    return bias_of(positions[row.known :], positions, window, dtype)
