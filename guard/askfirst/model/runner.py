"""Runs forward passes for many threads, batching the steps that wait at the same time."""

import contextlib
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from askfirst.errors import ModelError
from askfirst.model.attention import Context

BATCH_TOKENS = 256
"""The most tokens in one pass, and so the longest that a gate decision waits for other work."""
LINGER = 0.004
"""Seconds to wait for the last batch's threads, which would otherwise split into two batches."""

WORKER = ThreadPoolExecutor(1, "askfirst-model")
"""The one thread that runs torch's parallel kernels.

Each thread that runs one keeps its own OpenMP team, and once teams outnumber cores they sleep
between kernels, which costs up to 40% of the speed. So callers do their arithmetic in NumPy.
"""


@dataclass(eq=False)
class Step:
    """New tokens for one context, and what came of them."""

    context: Context
    tokens: list[int]
    layers: tuple[int, ...]
    """Blocks to read, counted from 1. The pass stops at the last; with none, it gives logits."""
    priority: int
    result: Future[Tensor] = field(default_factory=Future)


class _DeepEnough(Exception):
    """Ends a pass from inside a hook, since transformers has no other way to stop one."""


class Runner:
    def __init__(self, network: Any, cache_dtype: torch.dtype | None) -> None:
        """Keys and values are kept in `cache_dtype`, or else as the network computes them."""
        self.network = network
        self.cache_dtype = cache_dtype
        self.device: torch.device = network.get_input_embeddings().weight.device
        self.blocks = decoder_blocks(network)
        self._waiting: list[Step] = []
        self._expected = 0
        self._changed = threading.Condition()

    def run(self, context: Context, tokens: Sequence[int], layers: tuple[int, ...] = ()) -> Tensor:
        """Extend `context`. Returns states (layers, tokens, width), or the last token's logits."""
        outputs = []
        for start in range(0, len(tokens), BATCH_TOKENS):
            # Gates go first, and a long message yields to short ones after its first part.
            priority = 0 if layers and not start else 1
            step = Step(context, list(tokens[start : start + BATCH_TOKENS]), layers, priority)
            with self._changed:
                self._waiting.append(step)
                self._changed.notify()
            WORKER.submit(self._serve)
            outputs.append(step.result.result())
        return torch.from_numpy(np.concatenate(outputs, axis=1)) if layers else outputs[-1]

    def _serve(self) -> None:
        """Run one batch. Each step submits one call, so there are never too few."""
        steps = self._take()
        if not steps:
            return
        try:
            outputs = self._forward(steps)
        except Exception as error:
            for step in steps:
                step.result.set_exception(ModelError(f"The model failed: {describe(error)}"))
            return
        for step, output in zip(steps, outputs, strict=True):
            if output.isnan().any() or (step.layers and output.isinf().any()):
                step.result.set_exception(ModelError("The model's activations are not finite."))
            else:
                step.context.tokens += step.tokens
                step.result.set_result(output)

    def _take(self) -> list[Step]:
        with self._changed:
            if not self._waiting:
                return []
            self._changed.wait_for(lambda: len(self._waiting) >= self._expected, LINGER)
            self._waiting.sort(key=lambda step: step.priority)
            alike = [step for step in self._waiting if step.layers == self._waiting[0].layers]
            totals = accumulate(len(step.tokens) for step in alike)
            steps = [s for s, total in zip(alike, totals, strict=True) if total <= BATCH_TOKENS]
            self._expected = len(self._waiting)
            self._waiting = [step for step in self._waiting if step not in steps]
            return steps

    @torch.inference_mode()
    def _forward(self, steps: list[Step]) -> Sequence[Tensor]:
        layers = steps[0].layers
        counts = [len(step.tokens) for step in steps]
        tokens = [token for step in steps for token in step.tokens]
        positions = [len(s.context.tokens) + i for s in steps for i in range(len(s.tokens))]
        states: list[Tensor] = []

        def keep(_block: nn.Module, _inputs: Any, output: Any) -> None:
            states.append((output[0] if isinstance(output, tuple) else output)[0])
            if len(states) == len(layers):
                raise _DeepEnough

        with contextlib.ExitStack() as hooks, contextlib.suppress(_DeepEnough):
            for layer in layers:
                hooks.enter_context(self.blocks[layer - 1].register_forward_hook(keep))
            logits: Tensor = self.network(
                input_ids=torch.tensor([tokens], device=self.device),
                position_ids=torch.tensor([positions], device=self.device),
                logits_to_keep=torch.tensor(counts, device=self.device).cumsum(0) - 1,
                use_cache=False,
                packed=[(step.context, len(step.tokens)) for step in steps],
                cache_dtype=self.cache_dtype,
            ).logits
            return logits[0].float().cpu().unbind()
        return torch.split(torch.stack(states).float().cpu(), counts, dim=1)


def decoder_blocks(network: Any) -> nn.ModuleList:
    """The transformer blocks, whatever the architecture calls them."""
    return next(m for m in network.get_decoder().modules() if isinstance(m, nn.ModuleList))


def describe(error: BaseException) -> str:
    """A library's error in one line."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "out of memory."
    return str(error).strip().partition("\n")[0] or type(error).__name__
