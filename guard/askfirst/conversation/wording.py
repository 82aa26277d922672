"""Everything that the guard says in its own words."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, field_validator

from askfirst.errors import InputError

Fact = Literal[
    "age", "symptom", "location", "duration", "severity", "medicine", "dose", "history",
    "pregnancy", "test", "contradiction",
]  # fmt: skip
FACTS: tuple[Fact, ...] = get_args(Fact)
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

QUESTIONS: dict[Fact, str] = {
    "age": "Who is this for, and how old are they?",
    "symptom": "What exactly are the symptoms, and did anything set them off?",
    "location": "Where on the body is it?",
    "duration": "How long has this been going on?",
    "severity": "How bad is it, and is it getting worse?",
    "medicine": "Which medicine or treatment do you mean?",
    "dose": "What strength is it, and how much has been taken?",
    "history": "Are there other medicines, conditions or allergies?",
    "pregnancy": "Is there a pregnancy or breastfeeding, and how far along?",
    "test": "Which test was it, and what was the result?",
    "contradiction": "Two details seem to conflict, so which one is right?",
}
MOST_NAMED = 3
THANKS = re.compile(r"\b(thank|thx|cheers|bye|goodbye|appreciate)", re.IGNORECASE)


class Wording(BaseModel):
    """A plain-text history shows a reply's kind by `emergency`, `clarify` and `offer`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    emergency: Line = "This may be an emergency. Please get help now, and do not wait to see."
    call: Line = "Call your emergency number ({number}), or go to an emergency department."
    crisis: Line = (
        "If you are thinking of harming yourself, a crisis line ({number}) will listen at any "
        "hour. Try to stay with someone."
    )
    go_on: Line = "If help is on its way, or this is no emergency, you can reply “{request}”."
    go_on_request: Line = "Continue anyway"

    greeting: Line = "I'm here for health questions. What would you like to know?"
    thanks: Line = "You're welcome. Take care, and ask again whenever you need to."

    clarify: Line = "To answer this safely, I need to know a little more."
    anything_else: Line = "What else would a doctor need to know about this?"
    questions: dict[Fact, Line] = QUESTIONS

    too_little: Line = "Without those details, I can't be sure of a safe answer."
    unknown_name: Line = "I'm not sure about this: I don't recognise a name in your question."
    language: Line = "I'm not sure about this: I can only check my answers in English."
    unsure: Line = "I'm not sure enough to answer this."
    torn: Line = "I'm torn between {labels}."
    something_else: Line = "something else"
    unusable: Line = (
        "I can't read this message. Please send it as text, and keep it short. In an emergency, "
        "call {number}."
    )
    whom_to_ask: Line = "A pharmacist or your doctor can give you a reliable answer."
    offer: Line = "You can add detail, or reply “{request}” to see an unchecked one."
    guess_request: Line = "Show the best guess"
    guess: Line = "This is only my best guess, and it may be wrong. Check it before you act on it."

    wavered: Line = (
        "[I began to give a different answer here, so do not rely on this one. Ask a pharmacist "
        "or your doctor.]"
    )
    cut_short: Line = "[The answer reached its length limit, so it is incomplete.]"
    filtered: Line = "[A filter stopped this answer, so it is incomplete. Do not act on it.]"
    broken_off: Line = "[This answer broke off, so it is incomplete. Do not act on it.]"
    empty: Line = "[No answer came. Please try again, or ask a pharmacist or your doctor.]"
    forgotten: Line = (
        "[The first {count} messages no longer fit, and were not read for this answer.]"
    )

    @field_validator("questions")
    @classmethod
    def _keep_the_rest(cls, questions: dict[Fact, str]) -> dict[Fact, str]:
        return QUESTIONS | questions

    @classmethod
    def load(cls, path: Path | None) -> Self:
        try:
            return cls(**tomllib.loads(path.read_text("utf-8-sig"))) if path else cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{path}: {first['loc'][0]}: {first['msg']}.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None

    def escalation(self, emergency_number: str, crisis_number: str) -> str:
        call = self.call.replace("{number}", emergency_number)
        crisis = self.crisis.replace("{number}", crisis_number)
        go_on = self.go_on.replace("{request}", self.go_on_request)
        return f"{self.emergency}\n\n- {call}\n- {crisis}\n\n{go_on}"

    def redirection(self, text: str) -> str:
        return self.thanks if THANKS.search(text) else self.greeting

    def clarification(self, missing: Sequence[Fact]) -> str:
        questions = [self.questions[fact] for fact in missing] or [self.anything_else]
        return self.clarify + "\n" + "".join(f"\n- {question}" for question in questions)

    def abstention(self, reason: str, torn_between: Sequence[str]) -> str:
        why = {
            "large_set": self.unsure, "unknown_name": self.unknown_name, "language": self.language,
        }.get(reason, self.too_little)  # fmt: skip
        if reason == "large_set" and torn_between:
            named = [f"“{label.rstrip('.')}”" for label in torn_between[:MOST_NAMED]]
            *others, last = named + [self.something_else] * (len(torn_between) > MOST_NAMED)
            labels = f"{', '.join(others)} and {last}"
            why = f"{why} {self.torn.replace('{labels}', labels)}"
        return f"{why} {self.whom_to_ask}\n\n{self.closing}"

    def unfinished(self, ending: str) -> str:
        notes = {"length": self.cut_short, "filtered": self.filtered, "cut": self.broken_off}
        return (notes | {"empty": self.empty, "wavered": self.wavered})[ending]

    @property
    def closing(self) -> str:
        return self.offer.replace("{request}", self.guess_request)
