"""A linear head on pooled hidden states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Head:
    layers: tuple[int, ...]
    weight: Tensor
    """(layers, pools, width, outputs)"""
    bias: Tensor

    @classmethod
    def stack(cls, heads: Sequence["Head"], layers: tuple[int, ...]) -> "Head":
        """One head with the outputs of all, which costs far less than each in turn."""
        weight = torch.zeros(len(heads), len(layers), *heads[0].weight.shape[1:3])
        for head, own in zip(heads, weight, strict=True):
            own[[layers.index(layer) for layer in head.layers]] = head.weight[..., 0]
        return cls(layers, weight.permute(1, 2, 3, 0), torch.cat([head.bias for head in heads]))

    @property
    def is_sound(self) -> bool:
        layers = list(self.layers)
        counted = all(type(layer) is int and layer > 0 for layer in layers)
        numbers = (self.weight, self.bias)
        finite = all(part.dtype == torch.float32 and part.isfinite().all() for part in numbers)
        return bool(layers) and counted and layers == sorted(set(layers)) and finite

    def logits(self, states: Tensor, layers: Sequence[int]) -> Tensor:
        """`states` is (layers, pools, width), and may hold more layers than this head reads."""
        products = np.einsum("lpw,lpwo->o", self._own(states, layers), self.weight.numpy())
        return torch.from_numpy(products) + self.bias

    def salience(self, span: Tensor, layers: Sequence[int]) -> NDArray[np.float32]:
        """What each token of the first pool's `span` (layers, tokens, width) adds to the logit."""
        return np.asarray(np.einsum("ltw,lw->t", self._own(span, layers), self.weight[:, 0, :, 0]))

    def _own(self, states: Tensor, layers: Sequence[int]) -> NDArray[np.float32]:
        return states.numpy()[[layers.index(layer) for layer in self.layers]]

    def tensors(self, name: str) -> dict[str, Tensor]:
        parts = {"layers": torch.tensor(self.layers), "weight": self.weight, "bias": self.bias}
        return {f"{name}/{part}": value.contiguous().clone() for part, value in parts.items()}


def pool(*spans: Tensor) -> Tensor:
    """The mean of each span's states (layers, tokens, width), as (layers, spans, width)."""
    return torch.from_numpy(np.stack([span.numpy().mean(1) for span in spans], axis=1))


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


def layers_of(heads: Mapping[str, Head]) -> tuple[int, ...]:
    return tuple(sorted({layer for head in heads.values() for layer in head.layers}))
