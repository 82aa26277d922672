"""CUDA graphs: a step's kernels are recorded once, checked, and then launched with one call."""

import logging
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from askfirst.backends.engine.faults import describe
from askfirst.errors import ModelError

logger = logging.getLogger("askfirst")

Step = Callable[[Tensor], Tensor]

TOLERANCE = 0.01


class Graphs:
    """Steps by key. A step runs eagerly off CUDA, and once any capture has gone wrong."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._steps: dict[Hashable, Step] = {}
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self.capturing = device.type == "cuda"

    def __contains__(self, key: Hashable) -> bool:
        return key in self._steps

    def __len__(self) -> int:
        return len(self._graphs)

    def add(self, key: Hashable, step: Step, first: Tensor, second: Tensor) -> None:
        """Capture `step` on the `first` inputs, and compare it with eager on the `second`."""
        if self.capturing:
            expected = step(second.to(self._device)).float()  # a fault here is not the graph's
            try:
                replay = self.capture(step, first.to(self._device))
                if not (replay(second) - expected).norm() <= TOLERANCE * expected.norm():
                    raise ModelError("its result differs from the eager one.")
            except torch.OutOfMemoryError:
                raise  # it may well work next time
            except Exception as error:
                logger.warning("Running eagerly, since a CUDA graph failed: %s", describe(error))
                self.capturing = False
            else:
                self._steps[key] = replay
                return
        self._steps[key] = lambda inputs: step(inputs.to(self._device))

    def run(self, key: Hashable, inputs: Tensor) -> Tensor:
        """The result is good until the next call, since the graphs share their memory."""
        return self._steps[key](inputs)

    def capture(self, step: Step, static: Tensor) -> Step:
        graph = torch.cuda.CUDAGraph()
        pool = self._graphs[0].pool() if self._graphs else None
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            if not self._graphs:
                step(static)  # cuBLAS makes a workspace at its first use of a stream
                torch.cuda.synchronize(self._device)
            # The application's other threads may be using the GPU too.
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                output = step(static)
            finally:
                graph.capture_end()
        self._graphs.append(graph)

        def replay(inputs: Tensor) -> Tensor:
            static.copy_(inputs)
            graph.replay()
            return output

        return replay
