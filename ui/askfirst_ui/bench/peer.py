"""llama.cpp, as a second baseline."""

from itertools import islice
from pathlib import Path
from typing import Any

import torch

from askfirst.errors import InputError, ModelError


class Peer:
    def __init__(self, gguf: Path) -> None:
        """`gguf` must hold the guard's model, since both are given the same tokens."""
        try:
            from llama_cpp import Llama
        except ImportError:
            raise InputError("--gguf needs askfirst[llama] to be installed.") from None
        threads = torch.get_num_threads()
        try:
            self._llama: Any = Llama(
                str(gguf), n_ctx=1024, n_threads=threads, n_threads_batch=threads, verbose=False
            )
        except ValueError as error:
            raise ModelError(f"llama.cpp could not load {gguf}: {error}") from None
        self.generate([100], 2)

    def generate(self, prompt: list[int], count: int) -> None:
        self._llama.reset()  # or it would reuse the last prompt
        list(islice(self._llama.generate(prompt, temp=0), count))
