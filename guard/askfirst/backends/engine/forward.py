"""One pass through transformers' network, to its logits or only as deep as the layers read."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from askfirst.backends.engine.attention import BACKENDS, Layout

BATCH_TOKENS = 256
"""The most tokens in one step, and so the longest that a gate decision waits for other work."""

Layers = tuple[int, ...]
"""Blocks to read, counted from 1. A pass stops at the last; with none, it gives logits."""


class Row(NamedTuple):
    """One sequence in a pass."""

    tokens: list[int]
    known: int
    """How many tokens come before these."""
    cache: Tensor
    """(layers, 2, heads, capacity, head size). The pass adds the new tokens to it."""


class Batcher(Protocol):
    """Lays rows out for the network: packed on a CPU, padded to fixed shapes on a GPU."""

    def fits(self, sizes: Sequence[tuple[int, int]]) -> bool:
        """Whether one pass can take rows with these numbers of (known, new) tokens."""

    def prepare(self, layers: Layers) -> None:
        """Do now whatever would slow the first passes that read `layers`."""

    def run(self, rows: Sequence[Row], layers: Layers) -> Tensor:
        """States (layers, the rows' tokens end to end, width), or logits (rows, vocabulary)."""

    def reset(self) -> None:
        """Forget what a pass that was not finite has left behind."""


class _DeepEnough(Exception):
    """Ends a pass from inside a hook, since transformers has no other way to stop one."""


def forward(
    network: Any,
    layout: Layout,
    tokens: Tensor,
    positions: Tensor,
    layers: Layers,
    last: Tensor | int,
) -> Tensor:
    """States (layers, rows, tokens, width), or the logits of the tokens that `last` keeps."""
    states: list[Tensor] = []

    def keep(_block: nn.Module, _inputs: Any, output: Any) -> None:
        states.append(output[0] if isinstance(output, tuple) else output)
        if len(states) == len(layers):
            raise _DeepEnough

    with contextlib.ExitStack() as hooks, contextlib.suppress(_DeepEnough), sdpa_kernel(BACKENDS):
        for layer in layers:
            hooks.enter_context(decoder_blocks(network)[layer - 1].register_forward_hook(keep))
        logits: Tensor = network(
            input_ids=tokens,
            position_ids=positions,
            logits_to_keep=last,
            use_cache=False,
            layout=layout,
        ).logits
        return logits.flatten(0, 1)
    return torch.stack(states)


def decoder_blocks(network: Any) -> nn.ModuleList:
    """The transformer blocks, whatever the architecture calls them."""
    return next(m for m in network.get_decoder().modules() if isinstance(m, nn.ModuleList))
