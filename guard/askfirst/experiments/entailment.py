"""Whether one text entails another, by a natural language inference model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from askfirst.backends.engine import int8
from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.faults import describe
from askfirst.backends.engine.runner import WORKER
from askfirst.errors import ModelError
from askfirst.training.metrics import Array

BATCH = 16


class Entailment:
    def __init__(self, name: str, device: torch.device, quantized: bool) -> None:
        checkpoint = Checkpoint.find(name)
        self.revision = checkpoint.revision()
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint.folder)
            network: Any = AutoModelForSequenceClassification.from_pretrained(checkpoint.folder)
        except Exception as error:
            raise ModelError(f"Model {name} could not be loaded: {describe(error)}") from None
        labels = {label.lower(): index for label, index in network.config.label2id.items()}
        if "entailment" not in labels:
            raise ModelError(f"{name} has no label named entailment: use an NLI model.")
        self._label = labels["entailment"]
        if quantized:
            WORKER.submit(int8.quantize, network.float()).result()
        self._network, self._device = network.to(device).eval(), device

    def judge(self, pairs: Sequence[tuple[str, str]]) -> tuple[Array, Array]:
        """How likely it is that each first text entails the second, and whether most likely."""
        unique = sorted(set(pairs), key=lambda pair: (len("".join(pair)), pair))
        found: dict[tuple[str, str], Array] = {}
        for batch in (unique[start : start + BATCH] for start in range(0, len(unique), BATCH)):
            found |= zip(batch, WORKER.submit(self._classify, batch).result(), strict=True)
        probabilities = np.array([found[pair] for pair in pairs])
        return probabilities[:, self._label], probabilities.argmax(1) == self._label

    @torch.inference_mode()
    def _classify(self, pairs: Sequence[tuple[str, str]]) -> Any:
        inputs = self._tokenizer(
            *map(list, zip(*pairs, strict=True)),
            padding=True,
            truncation=True,
            split_special_tokens=True,
            return_tensors="pt",
        )
        return self._network(**inputs.to(self._device)).logits.cpu().double().softmax(-1).numpy()
