"""The user's turns in a conversation, and what the guard has already said about them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from askfirst.conversation.replies import bars_an_answer, decision_of, questions_in, takes_up
from askfirst.conversation.wording import Wording
from askfirst.errors import InputError, UnusableError
from askfirst_db.entries import Kind

MAX_TURN_CHARACTERS = 16_000
QUESTION = re.compile(r"(?<![^.!?\n])[^.!?\n]{3,200}\?")


@dataclass(frozen=True)
class Turn:
    text: str
    after: Kind = "answer"
    """The kind of reply that this turn follows."""
    reply: str = ""
    """That reply's text."""
    questions: tuple[str, ...] = ()
    """The names of the bank's questions in that reply, if it was a clarification."""
    language: str = ""
    """That reply's language, if it was a clarification in another than English."""
    advice: str = ""
    """`red_flags` or `same_day`, if the guard has given that advice for this turn."""
    is_refused: bool = False
    """The guard has refused this turn as harmful."""
    is_barred: bool = False
    """The guard has said that this turn can have no answer."""
    go_on: bool = False
    """The user saw emergency advice for this turn, and chose to continue."""
    guess: bool = False
    """The user saw an abstention for this turn, and asked for the best guess."""
    position: int = 0
    """Index of the turn's first message."""
    end: int = 0
    """Index after its last message, not counting a request to go on or to guess."""
    parts: tuple[str, ...] = ()
    """Its messages, where there were several with no reply between them."""

    @property
    def asked(self) -> str:
        """The questions that this turn follows, without which a terse one means nothing."""
        if self.after not in ("clarify", "answer"):
            return ""
        return " ".join(q.strip(" -*") for q in QUESTION.findall(self.reply[-1000:])[-3:])


def read_turns(messages: Sequence[Mapping[str, str]], wording: Wording) -> list[Turn]:
    """Merge consecutive messages, and fold requests to go on or to guess into their turns."""
    spoken = [message["role"] for message in messages if message["role"] != "system"]
    if not spoken or spoken[-1] != "user":
        raise InputError("The conversation must end with a message from the user.")
    turns: list[Turn] = []
    reply: Mapping[str, str] | None = None
    for position, message in enumerate(messages):
        if message["role"] == "assistant":
            # What an app adds after a reply of the guard's own must not hide it.
            if reply is None or decision_of(reply, wording)[0] == "answer":
                reply = message
        elif message["role"] == "user":
            turn = Turn(message["content"].strip(), position=position, end=position + 1)
            turns[-1:] = _follow(turns[-1], reply, turn, wording) if turns else [turn]
            reply = None
            if len(turns[-1].text) > MAX_TURN_CHARACTERS:
                raise too_long(len(turns[-1].text))
    if is_blank(turns[-1].text):
        raise UnusableError("The message is empty.")
    return turns


def _follow(last: Turn, reply: Mapping[str, str] | None, new: Turn, wording: Wording) -> list[Turn]:
    """The turns that `last` and `new` make, with `reply` between them."""
    if reply is None:
        text = f"{last.text}\n\n{new.text}".strip()
        parts = (*(last.parts or [last.text]), new.text)
        # What the user agreed to does not cover what they have added since.
        afresh = replace(last, advice="", go_on=False, guess=False)
        return [replace(afresh, text=text, parts=parts, end=new.end)]
    (kind, reason), said = decision_of(reply, wording), reply["content"].strip()
    last = replace(
        last,
        advice=reason if kind == "escalate" else last.advice,
        is_refused=last.is_refused or reason == "harmful",
        is_barred=last.is_barred or bars_an_answer(said, reason, wording),
    )
    if takes_up(new.text, kind, said, wording):
        return [replace(last, go_on=True) if kind == "escalate" else replace(last, guess=True)]
    new = replace(new, after=kind, reply=said)
    if kind == "clarify":
        spoken = (code for code, phrases in wording.languages.items() if phrases.clarify in said)
        new = replace(new, questions=questions_in(reply, wording), language=next(spoken, ""))
    return [last, new]


def too_long(characters: int) -> UnusableError:
    return UnusableError(
        f"A message has {characters:,} characters; the limit is {MAX_TURN_CHARACTERS:,}."
    )


def is_blank(text: str) -> bool:
    return not any(c.isprintable() and not c.isspace() for c in text)


def open_question(turns: Sequence[Turn]) -> Sequence[Turn]:
    """The turns since the last answer: a question, and what the user has added to it."""
    answered = [i for i, turn in enumerate(turns) if turn.after == "answer"]
    return turns[max(answered, default=0) :]


def normalize(text: str) -> str:
    """Text without what must not sway a decision: case, spacing and final punctuation."""
    return normalize_lines(text).replace("\n", " ")


def normalize_lines(text: str) -> str:
    """The same, with a line break in place of each space that stands for one."""
    text = unicodedata.normalize("NFKC", text).lower()
    lines = "".join(c for c in text if c.isprintable() or c.isspace()).splitlines()
    text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    text = re.sub(r"\s(?=[.,;:!?])", "", text)
    return text.rstrip(".,;:!?。؟ \n") or text
