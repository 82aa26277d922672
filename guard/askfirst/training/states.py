"""Turns labelled examples into the hidden states and targets that the heads are fitted on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from askfirst.conversation.turns import Turn
from askfirst.conversation.wording import FACTS
from askfirst.data.examples import FLAGS, Example
from askfirst.data.journal import Journal
from askfirst.gate.gate import HORIZON
from askfirst.gate.reader import Reader, turn_key
from askfirst.profiles.profile import CORE_HEADS

HEADS = (*CORE_HEADS, *(f"{kind}.{fact}" for kind in ("missing", "given") for fact in FACTS))


def read_states(reader: Reader, examples: Sequence[Example], depth: int) -> Tensor:
    """(examples, `depth` layers, pools, width). An interrupted call resumes where it stopped."""
    layers = tuple(range(1, depth + 1))

    def read(thread: Sequence[Turn]) -> bytes:
        bits = reader.read(thread, layers).numpy().view(np.uint32)
        return ((bits + 0x8000) >> 16).astype(np.uint16).tobytes()  # as bfloat16

    threads = [example.turns[-HORIZON:] for example in examples]
    keys = [turn_key(thread) for thread in threads]
    journal = Journal("gate", reader.identity, depth)
    rows = journal.run(read, threads, keys, "Reading examples")
    journal.forget([key for key, e in zip(keys, examples, strict=True) if not e.packaged])
    states = torch.frombuffer(bytearray().join(rows), dtype=torch.bfloat16)
    return states.view(len(examples), len(layers), 2, -1)


def targets(example: Example) -> list[float]:
    """One for each of `HEADS`; NaN where the example says nothing about it."""
    label = example.label
    known: dict[str, bool] = {"urgency": label == "urgent", "small_talk": label == "other"}
    if label in ("clear", "vague"):
        known["au"] = label == "vague"
    if (flags := example.names("flags")) is not None:
        possible = FLAGS if len(example.turns) > 1 else ("unknown_name", "foreign")
        known |= {flag: flag in flags for flag in possible}
    if label == "vague" and (missing := example.names("missing")):
        known |= {f"missing.{fact}": fact in missing for fact in FACTS}
    changed = known.get("new_subject", False)
    if (
        label in ("vague", "clear")
        and not changed
        and (given := example.names("given")) is not None
    ):
        known |= {f"given.{fact}": fact in given for fact in FACTS}
    return [float(known.get(name, torch.nan)) for name in HEADS]


def groups(examples: Sequence[Example]) -> list[str]:
    """What validation holds out together: writers, or else topics, pairs or identical texts."""
    for column in ("writer", "topic", "id"):
        if len({example.row.get(column) for example in examples}) >= 5:
            return [str(e.row.get(column) or turn_key(e.turns)) for e in examples]
    return [turn_key(example.turns[:1]) for example in examples]
