"""Plain transformers, in whichever ordinary dtype is the fastest here for each kind of work."""

from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM

from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.fusing import plain_twin
from askfirst.backends.engine.model import LocalModel
from askfirst_ui.bench.timing import timed


class Trial(NamedTuple):
    """A network, and the seconds that it takes for a token."""

    network: Any
    reading: float
    writing: float


class Baseline:
    def __init__(self, model: LocalModel) -> None:
        if model.device.type == "cpu":
            folder, dtypes = Checkpoint.find(model.name).folder, (torch.bfloat16, torch.float32)
            networks = [AutoModelForCausalLM.from_pretrained(folder, dtype=one) for one in dtypes]
        else:  # a card may have no room for a second copy
            networks = [plain_twin(model.network, "sdpa")]
        self._trials = list(map(_try, networks))
        self._reader, self._writer = self._fastest(1, 0), self._fastest(0, 1)

    @property
    def dtypes(self) -> dict[str, str]:
        both = {"reading": self._reader, "writing": self._writer}
        return {
            work: "NF4" if getattr(network, "is_loaded_in_4bit", False) else str(network.dtype)
            for work, network in both.items()
        }

    def read(self, tokens: list[int]) -> None:
        _read(self._reader, tokens)

    def generate(self, prompt: list[int], count: int) -> None:
        _generate(self._fastest(len(prompt), count - 1), prompt, count)

    def decode(self, prompt: list[int], count: int) -> None:
        """In one dtype whatever the `count`, so that two times differ by the decoding alone."""
        _generate(self._writer, prompt, count)

    def _fastest(self, read: int, written: int) -> Any:
        return min(self._trials, key=lambda one: read * one.reading + written * one.writing).network


def _try(network: Any) -> Trial:
    _generate(network, [100], 2)
    reading, writing = timed(_read, network, [100] * 64), timed(_generate, network, [100], 6)
    return Trial(network, reading / 64, writing / 6)


@torch.inference_mode()
def _read(network: Any, tokens: list[int]) -> None:
    """A whole forward pass with hidden states."""
    inputs = torch.tensor([tokens], device=network.device)
    network(inputs, output_hidden_states=True, logits_to_keep=1).hidden_states[-1].cpu()


def _generate(network: Any, prompt: list[int], count: int) -> None:
    inputs = torch.tensor([prompt], device=network.device)
    network.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        min_new_tokens=count,
        max_new_tokens=count,
        do_sample=False,
    ).cpu()
