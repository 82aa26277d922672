"""A linear head on pooled hidden states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Head:
    layers: tuple[int, ...]
    weight: Tensor
    """(layers, pools, width, outputs)"""
    bias: Tensor

    def logits(self, states: Tensor, layers: Sequence[int]) -> Tensor:
        """`states` is (layers, pools, width), and may hold more layers than this head reads."""
        own = states[[layers.index(layer) for layer in self.layers]]
        return own.flatten() @ self.weight.flatten(end_dim=-2) + self.bias

    def tensors(self, name: str) -> dict[str, Tensor]:
        parts = {"layers": torch.tensor(self.layers), "weight": self.weight, "bias": self.bias}
        return {f"{name}/{part}": value.contiguous().clone() for part, value in parts.items()}


def read_heads(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Head]:
    names = [key.removesuffix("/bias") for key in tensors if key.endswith("/bias")]
    return {
        name.removeprefix(prefix): Head(
            tuple(tensors[f"{name}/layers"].tolist()),
            tensors[f"{name}/weight"],
            tensors[f"{name}/bias"],
        )
        for name in sorted(names)
        if name.startswith(prefix)
    }
