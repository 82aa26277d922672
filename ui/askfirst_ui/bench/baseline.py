"""Plain transformers, in whichever ordinary dtype is the fastest here for each kind of work."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from askfirst_ui.bench.timing import timed


class Baseline:
    reader: Any
    writer: Any

    def __init__(self, folder: Path, device: torch.device) -> None:
        self._device = device
        dtypes = [torch.bfloat16, torch.float32] if device.type == "cpu" else [torch.bfloat16]
        trials = []
        for dtype in dtypes:
            self.reader = self.writer = AutoModelForCausalLM.from_pretrained(
                folder, dtype=dtype, device_map=device
            )
            self.generate([100], 2)
            reading, writing = timed(self.read, [100] * 64), timed(self.generate, [100], 6)
            trials.append((reading, writing, self.reader))
        self.reader = min(trials, key=lambda trial: trial[0])[2]
        self.writer = min(trials, key=lambda trial: trial[1])[2]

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
