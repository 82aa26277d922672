"""What it takes to put probabilities on a question's labels, for a model here or elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from askfirst.model.template import Message
from askfirst.sets.forms import Form, Question

DOCTOR = "You are a careful doctor. Answer each health question correctly."
INSTRUCTIONS: dict[Form, str] = {
    "options": f"{DOCTOR} Reply with the letter of the best option.",
    "yes_no": f"{DOCTOR} Reply Yes, No or It depends.",
    "open": f"{DOCTOR} Give only the answer, in a few words.",
}
SHOTS: dict[Form, Sequence[tuple[str, str]]] = {
    "options": [],
    "yes_no": [
        ("Can you catch asthma from another person?", "No."),
        ("Is it safe to wash a small cut with tap water?", "Yes."),
        ("Will my scar fade completely?", "It depends."),
    ],
    "open": [
        ("Which gland makes melatonin?", "The pineal gland."),
        ("what helps chapped lips", "Lip balm and drinking enough water."),
        ("How many milk teeth do children have?", "Twenty."),
    ],
}
DRAFT_TOKENS = 20


class Scored(NamedTuple):
    labels: list[str]
    probabilities: list[float]
    method: str
    """A digest of how they were got. A calibration holds for one method only."""
    states: Tensor | None = None
    """What a head read, where one gave the probabilities."""


class Scorer(Protocol):
    name: str
    """The answering model's name, under which its calibration is kept."""
    identity: str
    """Scorers with the same identity may resume each other's work."""

    def score(self, question: Question) -> Scored: ...


def prompt(form: Form, text: str) -> list[Message]:
    shots = [
        {"role": role, "content": content}
        for shot in SHOTS[form]
        for role, content in zip(("user", "assistant"), shot, strict=True)
    ]
    system = {"role": "system", "content": INSTRUCTIONS[form]}
    return [system, *shots, {"role": "user", "content": text}]
