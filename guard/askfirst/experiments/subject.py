"""The local model as the experiments read it: its hidden states, and the chat's own gate."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from askfirst.assembly import open_model
from askfirst.backends.engine.context import Context
from askfirst.backends.engine.model import LocalModel
from askfirst.conversation.wording import Wording
from askfirst.data.examples import Example
from askfirst.experiments.run import Run
from askfirst.experiments.samples import Sample
from askfirst.gate.gate import HORIZON, Gate
from askfirst.gate.reader import Reader
from askfirst.profiles.profile import local_name
from askfirst.profiles.recipe import GATE
from askfirst.settings import Settings
from askfirst.training.metrics import Array

LARGEST = float(np.finfo(np.float16).max)
"""States are kept in 16 bits, since every layer of a whole set must fit in memory."""


class Subject:
    def __init__(self, settings: Settings, run: Run, gated: bool) -> None:
        """Unless `gated`, the model needs no profile."""
        self.settings, self.run = settings, run
        self.wording = Wording()
        self.gate: Gate | None = None
        self.profile = ""
        if gated:
            self.model, profile = open_model(settings, whole=True)
            self.gate = Gate(self.model, profile)
            self.profile = profile.id(local_name(self.model.precision))
        else:
            self.model = LocalModel.load(settings)
        self.reader = self.gate.reader if self.gate else Reader(self.model, GATE)
        self.identity = self.reader.identity
        self._layers = tuple(range(1, self.model.depth + 1))

    @property
    def setup(self) -> dict[str, str]:
        model = self.model
        described = f"{model.name} ({model.precision} precision, on {model.device})"
        return {"Model": described, "Profile": self.profile or "none"}

    def gate_scores(self, gate: Gate, sample: Sample) -> list[float]:
        def score(example: Example) -> float:
            return gate.examine(example.turns).au_score

        job = "gate", self.identity, self.profile
        return self.run.each(f"Gate on {sample.name}", job, score, sample.examples)

    def states(self, sample: Sample) -> Array:
        """(examples, layers, features), as the gate reads them."""
        return self._each(
            "pooled", sample, lambda e: self.reader.read(e.turns[-HORIZON:], self._layers)
        )

    def raw_states(self, sample: Sample, edit: Callable[[str], str]) -> Array:
        """The paper's reading: the last token of a prompt that holds `input` untouched."""

        def as_written(example: Example) -> Example:
            messages = [{"role": "user", "content": edit(example.row["input"])}]
            return replace(example, messages=messages)

        def last_token(example: Example) -> Tensor:
            tokens = self.model.template.chat(example.messages)
            return self.model.run(Context(), tokens, self._layers)[:, -1]

        groups = [[as_written(example) for example in group] for group in sample.groups]
        return self._each("last token", Sample(sample.name, groups), last_token)

    def _each(self, job: Any, sample: Sample, read: Callable[[Example], Tensor]) -> Array:
        def packed(example: Example) -> bytes:
            return read(example).numpy().clip(-LARGEST, LARGEST).astype(np.float16).tobytes()

        title, examples = f"Reading {sample.name}", sample.examples
        rows = self.run.each_bytes(title, (job, self.identity), packed, examples)
        return np.frombuffer(b"".join(rows), np.float16).reshape(len(rows), len(self._layers), -1)
