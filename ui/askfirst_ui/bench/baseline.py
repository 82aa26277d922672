"""Plain transformers, in whichever ordinary dtype is the fastest here for each kind of work."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM

from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.fusing import plain_twin
from askfirst.backends.engine.model import LocalModel
from askfirst_ui.bench.timing import timed


class Baseline:
    reader: Any
    writer: Any

    def __init__(self, model: LocalModel) -> None:
        self._device = model.device
        if model.device.type != "cpu":
            # A card may have no room for a second copy, so this runs on the guard's own weights.
            self.reader = self.writer = plain_twin(model.network, "sdpa")
            self.generate([100], 2)
            return
        folder = Checkpoint.find(model.name).folder
        trials = []
        for dtype in (torch.bfloat16, torch.float32):
            self.reader = self.writer = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
            self.generate([100], 2)
            reading, writing = timed(self.read, [100] * 64), timed(self.generate, [100], 6)
            trials.append((reading, writing, self.reader))
        self.reader = min(trials, key=lambda trial: trial[0])[2]
        self.writer = min(trials, key=lambda trial: trial[1])[2]

    @property
    def dtypes(self) -> dict[str, str]:
        both = {"reading": self.reader, "writing": self.writer}
        return {
            work: "NF4" if getattr(network, "is_loaded_in_4bit", False) else str(network.dtype)
            for work, network in both.items()
        }

    @torch.inference_mode()
    def read(self, tokens: list[int]) -> None:
        """A whole forward pass with hidden states."""
        inputs = torch.tensor([tokens], device=self._device)
        self.reader(inputs, output_hidden_states=True, logits_to_keep=1).hidden_states[-1].cpu()

    def generate(self, prompt: list[int], count: int) -> None:
        inputs = torch.tensor([prompt], device=self._device)
        model = self.writer if count > 1 or len(prompt) == 1 else self.reader
        model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            min_new_tokens=count,
            max_new_tokens=count,
            do_sample=False,
        ).cpu()
