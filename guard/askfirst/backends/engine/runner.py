"""Runs forward passes for many threads, batching the steps that wait at the same time."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from askfirst.backends.engine.context import Context, Slot
from askfirst.backends.engine.faults import describe
from askfirst.backends.engine.forward import BATCH_TOKENS, Batcher, Layers, Row
from askfirst.errors import ModelError

LINGER = 0.004
"""Seconds to wait for the last batch's writers, who would otherwise split into two batches."""

WORKER = ThreadPoolExecutor(1, "askfirst-model")
"""The one thread that runs torch's parallel kernels.

Each thread that runs one keeps its own OpenMP team, and once teams outnumber cores they sleep
between kernels, which costs up to 40% of the speed. So callers do their arithmetic in NumPy.
"""


class Token(NamedTuple):
    id: int
    log_probability: float


@dataclass(eq=False)
class Step:
    """New tokens for one context, and what came of them."""

    context: Context
    tokens: list[int]
    length: int
    """How long the context will be when the whole text is read."""
    layers: Layers = ()
    urgent: bool = False
    picks: bool = False
    """The next token is wanted, and not the logits, which would have to leave the device."""
    nudge: Tensor | None = None
    """Added to the logits before the pick."""
    result: Future[Any] = field(default_factory=Future)


class Runner:
    def __init__(self, batcher: Batcher, slot: Slot, depth: int) -> None:
        self.batcher, self.slot, self.depth = batcher, slot, depth
        self._waiting: list[Step] = []
        self._expected = 0
        self._changed = threading.Condition()

    def prepare(self, layers: Layers) -> None:
        try:
            WORKER.submit(torch.inference_mode()(self.batcher.prepare), layers).result()
        except Exception as error:
            raise _failure(error) from None

    def run(self, context: Context, tokens: Sequence[int], layers: Layers = ()) -> Tensor:
        """Extend `context`. Returns states (layers, tokens, width), or the last token's logits."""
        outputs = [self._submit(step) for step in _split(context, tokens, layers)]
        if layers and len(outputs) > 1:
            return torch.from_numpy(np.concatenate(outputs, axis=1))
        last: Tensor = outputs[-1]
        return last

    def pick(self, context: Context, tokens: Sequence[int], nudge: Tensor | None) -> Token:
        """Extend `context`. Returns the token whose logit is largest once `nudge` is added."""
        steps = _split(context, tokens, ())
        steps[-1].picks, steps[-1].nudge = True, nudge
        token: Token = [self._submit(step) for step in steps][-1]
        return token

    def _submit(self, step: Step) -> Any:
        with self._changed:
            self._waiting.append(step)
            if len(self._waiting) >= self._expected:
                self._changed.notify()
        WORKER.submit(self._serve)
        return step.result.result()

    @torch.inference_mode()
    def _serve(self) -> None:
        """Run one batch. Each step submits one call, so there are never too few."""
        with self._changed:
            if not self._waiting:
                return
            self._changed.wait_for(lambda: len(self._waiting) >= self._expected, LINGER)
            self._waiting.sort(key=lambda step: not step.urgent)
            waiting = list(self._waiting)
        batch = self._gather(waiting)
        with self._changed:
            self._waiting = [s for s in self._waiting if s not in batch and not s.result.done()]
            self._expected = len(self._waiting) + sum(step.picks for step in batch)
        if batch:
            self._run(batch)

    def _gather(self, waiting: Sequence[Step]) -> dict[Step, Row]:
        """The first step, and those of its kind that fit beside it."""
        batch: dict[Step, Row] = {}
        layers = waiting[0].layers
        for step in waiting:
            sizes = [(len(s.context.tokens), len(s.tokens)) for s in (*batch, step)]
            if step.layers != layers or not self.batcher.fits(sizes):
                continue
            try:
                depth = layers[-1] if layers else self.depth
                cache = step.context.reserve(step.length, depth, self.slot)
            except Exception as error:
                step.result.set_exception(_failure(error))
            else:
                batch[step] = Row(step.tokens, len(step.context.tokens), cache)
        return batch

    def _run(self, batch: dict[Step, Row]) -> None:
        """A fault costs only the step that causes it: if a batch fails, each is tried alone."""
        try:
            results = self._forward(batch)
        except Exception as error:
            failure = _failure(error)
        else:
            for step, result in zip(batch, results, strict=True):
                step.context.tokens += step.tokens
                step.result.set_result(result)
            return
        # Only here has the error let go of the failed pass's memory.
        for step, row in batch.items():
            if len(batch) > 1:
                self._run({step: row})
            else:
                step.result.set_exception(failure)

    def _forward(self, batch: dict[Step, Row]) -> Sequence[Any]:
        steps = list(batch)
        layers = steps[0].layers
        output = self.batcher.run(list(batch.values()), layers).float()
        # A logit may be -inf, where a model rules a token out.
        if not (output.sum() if layers else output.amax()).isfinite():
            self.batcher.reset()
            raise ModelError("its activations are not finite.")
        if layers:
            return torch.split(output.cpu(), [len(step.tokens) for step in steps], dim=1)
        logs = output.log_softmax(-1)
        for step, logits in zip(steps, output, strict=True):
            if step.nudge is not None:
                logits += step.nudge.to(logits.device)
        best = output.argmax(-1, keepdim=True)
        tokens = map(Token, best[:, 0].tolist(), logs.gather(1, best)[:, 0].tolist())
        return [
            token if step.picks else output[index].to("cpu", copy=True)
            for index, (step, token) in enumerate(zip(steps, tokens, strict=True))
        ]


def _split(context: Context, tokens: Sequence[int], layers: Layers) -> list[Step]:
    length = len(context.tokens) + len(tokens)
    steps = [
        Step(context, list(tokens[start : start + BATCH_TOKENS]), length, layers)
        for start in range(0, len(tokens), BATCH_TOKENS)
    ]
    # Gates go first, and a long message yields to short ones after its first part.
    steps[0].urgent = bool(layers)
    return steps


def _failure(error: Exception) -> ModelError:
    return ModelError(f"The model failed: {describe(error)}")
