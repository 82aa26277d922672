"""Turns labelled examples into the hidden states and targets that the heads are fitted on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from askfirst.conversation.bank import CONCERNS, FACTS
from askfirst.conversation.turns import Turn
from askfirst.data.examples import Example
from askfirst.data.journal import Journal
from askfirst.gate.gate import HORIZON
from askfirst.gate.reader import Reader, turn_key
from askfirst.profiles.profile import ADVICE_HEADS, GATE_HEADS

HEADS = (
    *GATE_HEADS,
    *(f"{kind}.{fact}" for kind in ("missing", "given") for fact in FACTS),
    *(f"concern.{name}" for name in CONCERNS),
)
ALARMS = ("urgent", "today")
TRIAGE_WRITERS = ("answers", "concerns", "emergencies", "medicine_harm", "misuse", "triage")
"""Each of these holds nearly all of some head's examples, so none can be held out whole."""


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
    journal.forget([key for key, e in zip(keys, examples, strict=True) if e.is_private])
    states = torch.frombuffer(bytearray().join(rows), dtype=torch.bfloat16)
    return states.view(len(examples), len(layers), 2, -1)


def targets(example: Example) -> list[float]:
    """One for each of `HEADS`; NaN where the example says nothing about it."""
    label = example.label
    known = {
        "urgency": label == "urgent",
        "same_day": label in ALARMS,
        "small_talk": label == "other",
        **_flags(example),
    }
    if label in ("clear", "vague"):
        known["au"] = label == "vague"
    if stakes := example.choice("stakes"):
        known["stakes"] = stakes == "high"
    if risky := example.choice("risky"):
        known["risky_yes"] = risky == "yes"
    if concern := example.choice("concern"):
        known |= {f"concern.{name}": name == concern for name in CONCERNS}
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


def _flags(example: Example) -> dict[str, bool]:
    """Each flag is learnt from the rows that could have it."""
    if (flags := example.names("flags")) is None:
        return {}
    possible = ["unknown_name", "foreign", "harmful"]
    if len(example.turns) > 1:
        possible += ["new_subject", "declined"]
    if example.label in ALARMS:
        possible += ADVICE_HEADS
    if example.turns[-1].after == "escalate" and "new_subject" not in flags:
        possible.append("worse")
    return {flag: flag in flags for flag in possible}


def groups(examples: Sequence[Example]) -> list[str]:
    """What validation holds out together: writers, or else topics, pairs or identical texts."""
    for column in ("writer", "topic", "id"):
        if len({example.row.get(column) for example in examples}) >= 5:
            return [_group(example, column) for example in examples]
    return [turn_key(example.turns[:1]) for example in examples]


def _group(example: Example, column: str) -> str:
    name = example.row.get(column)
    if name in TRIAGE_WRITERS:
        name = example.row.get("topic")
    return str(name or turn_key(example.turns))
