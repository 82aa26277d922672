"""Everything that the guard says in its own words, in each language that it has."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from askfirst.conversation.bank import BANK
from askfirst.decoding import decode
from askfirst.errors import InputError

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Words = tuple[Line, ...]

LANGUAGES = Path(__file__).with_name("languages")
QUESTIONS = {name: question.text for name, question in BANK.items()}


class Phrases(BaseModel):
    """One language. A plain-text history shows a reply's kind by how it starts or ends."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    emergency: Line = "This may be an emergency. Please get help now, and do not wait to see."
    call: Line = "Call your emergency number ({number}), or go to an emergency department."
    ambulance: Line = (
        "Call an ambulance now ({number}). Do not drive, and do what the call handler says."
    )
    anaphylaxis: Line = (
        "If this is a severe allergic reaction and an adrenaline auto-injector (EpiPen) is at "
        "hand, use it now, in the outer thigh."
    )
    poison: Line = (
        "Call poison control now ({number}), even if there are no symptoms. Have the packet with "
        "you, take no more, and do not cause vomiting."
    )
    crisis: Line = (
        "If you are thinking of harming yourself, a crisis line ({number}) will listen at any "
        "hour. Try to stay with someone."
    )
    same_day: Line = "This should be checked by a clinician today."
    be_seen: Line = "Call your doctor or an urgent care service today."
    if_worse: Line = "If it gets worse quickly, call your emergency number ({number})."
    go_on: Line = "If help is on its way, or this is no emergency, you can reply “{request}”."
    go_on_request: Line = "Continue anyway"
    go_on_words: Words = (
        "continue", "go on", "go ahead", "carry on", "keep going", "proceed", "answer", "yes",
        "not an emergency", "is not an emergency", "no emergency", "not urgent",
        "help is on its way", "help is on the way", "help is coming",
    )  # fmt: skip
    still_emergency: Line = "This may still be an emergency: if no help is coming, call {number}."
    still_same_day: Line = "This should still be checked by a clinician today."
    places: dict[Line, Line] = {}
    """Words to replace in the phone numbers' settings."""

    greeting: Line = "I'm here for health questions. What would you like to know?"
    thanks: Line = "You're welcome. Take care, and ask again whenever you need to."
    thanks_words: Words = ("thank", "thx", "cheers", "bye", "goodbye", "appreciate")

    clarify: Line = "To answer this safely, I need to know a little more."
    anything_else: Line = "What else would a doctor need to know about this?"
    questions: dict[str, Line] = QUESTIONS
    either: Line = "{one} or {other}"

    harmful: Line = "I can't help with that. If someone is in danger, call {number}."
    in_emergency: Line = (
        "It is not safe for me to advise on this. Do what the call handler or a clinician says."
    )
    in_crisis: Line = (
        "I can't answer that, but what you are feeling matters, and talking to a person can help."
    )
    too_little: Line = "Without those details, I can't be sure of a safe answer."
    unknown_name: Line = "I'm not sure about this: I don't recognise a name in your question."
    language: Line = "I'm not sure about this: I can only check my answers in English."
    unsure: Line = "I'm not sure enough to answer this."
    torn: Line = "I'm torn between {labels}."
    both: Line = "{one} and {other}"
    something_else: Line = "something else"
    unusable: Line = (
        "I can't read this message. Please send it as text, and keep it short. In an emergency, "
        "call {number}."
    )
    whom_to_ask: Line = "A pharmacist or your doctor can give you a reliable answer."
    offer: Line = "You can add detail, or reply “{request}” to see an unchecked one."
    guess_request: Line = "Show the best guess"
    guess_words: Words = ("guess", "answer", "tell me", "go on", "go ahead", "continue", "yes")
    filler_words: Words = (
        "please", "pls", "ok", "okay", "sure", "fine", "yeah", "anyway", "anyways", "just", "the",
        "a", "your", "my", "best", "unchecked", "one", "show", "give", "me", "i want", "to", "see",
        "can you", "could you", "it", "its", "it's", "no it's", "this", "then", "now", "question",
        "thanks", "i understand", "i know", "i'm fine", "and", "but",
    )  # fmt: skip
    """May stand around `go_on_words` or `guess_words` in a message that takes up an offer."""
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
    def _keep_the_rest(cls, questions: dict[str, str]) -> dict[str, str]:
        if unknown := set(questions) - set(QUESTIONS):
            raise ValueError(f"there is no question named {min(unknown)}")
        return QUESTIONS | questions

    def with_number(self, line: str, number: str) -> str:
        for english, own in self.places.items():
            number = number.replace(english, own)
        return line.replace("{number}", number)

    def clarification(self, questions: Sequence[str]) -> str:
        return listed(self.clarify, [self.questions[q] for q in questions] or [self.anything_else])

    def unfinished(self, ending: str) -> str:
        notes = {"length": self.cut_short, "filtered": self.filtered, "cut": self.broken_off}
        return (notes | {"empty": self.empty, "wavered": self.wavered})[ending]

    @property
    def closing(self) -> str:
        return self.offer.replace("{request}", self.guess_request)

    @property
    def urgent_call(self) -> str:
        """A clinic that has said whom to call, and not how to get an ambulance, means both."""
        own = self.model_fields_set
        return self.call if "call" in own and "ambulance" not in own else self.ambulance

    @property
    def way_on(self) -> str:
        return self.go_on.replace("{request}", self.go_on_request)


class Wording(Phrases):
    """The phrases for English, and for any language that has none of its own."""

    languages: dict[str, Phrases] = {}
    """By ISO 639-1 code. What is given here is laid over the package's own."""

    @model_validator(mode="before")
    @classmethod
    def _add_the_packages(cls, fields: dict[str, Any]) -> dict[str, Any]:
        languages = dict(packaged())
        given = fields.get("languages", {})
        if not isinstance(given, dict):
            return fields
        for code, own in given.items():
            languages[code.lower()] = _laid_over(languages.get(code.lower(), {}), own)
        return fields | {"languages": languages}

    @classmethod
    def load(cls, path: Path | None) -> Self:
        try:
            return cls(**tomllib.loads(decode(path.read_bytes()))) if path else cls()
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {cause}.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None

    def spoken_in(self, language: str) -> Phrases:
        return self.languages.get(language, self)

    @property
    def every_language(self) -> list[Phrases]:
        return [self, *self.languages.values()]


def listed(heading: str, items: Sequence[str]) -> str:
    return heading + "\n" + "".join(f"\n- {item}" for item in items)


@cache
def packaged() -> dict[str, Any]:
    paths = sorted(LANGUAGES.glob("*.toml"))
    return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in paths}


def _laid_over(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {name: _laid_over(base.get(name), value) for name, value in own.items()}
