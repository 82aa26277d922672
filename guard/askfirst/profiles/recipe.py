"""All that decides which features a model gives. A profile keeps the recipe that it was made by,
so a change to today's cannot shift what a user has fitted."""

import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from askfirst.conversation.question import Form

PINNED_DATE = datetime.date(2025, 1, 1)


class Prompt(BaseModel):
    """What stands around a user's text."""

    model_config = ConfigDict(frozen=True)

    system: str
    shots: tuple[tuple[str, str], ...] = ()
    """Worked examples: a question, and its reply."""
    opening: str = ""
    """The words that the reply is made to start with."""
    date: datetime.date = PINNED_DATE
    """For templates that print today's, which would move every score at midnight."""

    def messages(self, text: str) -> list[dict[str, Any]]:
        messages = [{"role": "system", "content": self.system}]
        for question, reply in self.shots:
            messages.append({"role": "user", "content": question})
            messages.append({"role": "assistant", "content": reply})
        return [*messages, {"role": "user", "content": text}]


class GateRecipe(BaseModel):
    """Another way to write or to pool the turns needs a new name here, beside the old one."""

    prompt: Prompt
    text: Literal["normalised lines"]
    asked: str
    """The line that stands for the questions put to the user between two turns."""
    pooling: Literal["means of the turn and the opening"]
    opening_tokens: int


class SetsRecipe(BaseModel):
    prompts: dict[Form, Prompt]
    pooling: Literal["last token, or mean of the draft"]
    draft_tokens: int
    draft_end: str
    """A pattern: the draft stops once its text holds this."""
    check: str
    """Asks a model that shows no hidden states whether its draft is right."""


DOCTOR = "You are a careful doctor. Answer each health question correctly."

GATE = GateRecipe(
    prompt=Prompt(
        system=(
            "You are a careful doctor. When a message lacks the facts that you need, you ask for "
            "them before you advise."
        ),
        # A model about to finish this sentence has to work out what the answer turns on.
        opening="It depends on",
    ),
    text="normalised lines",
    asked="(asked: {questions})",
    pooling="means of the turn and the opening",
    opening_tokens=4,
)
SETS = SetsRecipe(
    prompts={
        "options": Prompt(
            system=f"{DOCTOR} Reply with the letter of the best option.",
            opening="The correct answer is",
        ),
        "yes_no": Prompt(
            system=f"{DOCTOR} Reply Yes, No or It depends.",
            shots=(
                ("Can you catch asthma from another person?", "No."),
                ("Is it safe to wash a small cut with tap water?", "Yes."),
                ("Will my scar fade completely?", "It depends."),
            ),
        ),
        "open": Prompt(
            system=f"{DOCTOR} Give only the answer, in a few words.",
            shots=(
                ("Which gland makes melatonin?", "The pineal gland."),
                ("what helps chapped lips", "Lip balm and drinking enough water."),
                ("How many milk teeth do children have?", "Twenty."),
            ),
        ),
    },
    pooling="last token, or mean of the draft",
    draft_tokens=20,
    draft_end=r"(?:\w\w|\W)[.!]$|\n",
    check="{question}\nProposed answer: {draft}\nIs the proposed answer correct?",
)
