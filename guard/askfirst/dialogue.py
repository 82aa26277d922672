"""The user's turns in a conversation, and what the guard has already said about them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from askfirst.errors import InputError, UnusableError
from askfirst.messages import MAX_TURN_CHARACTERS
from askfirst.rule import Decision
from askfirst.wording import Wording

QUESTION = re.compile(r"(?<![^.!?\n])[^.!?\n]{3,200}\?")


@dataclass(frozen=True)
class Turn:
    text: str
    after: Decision = "answer"
    """The kind of reply that this turn follows."""
    reply: str = ""
    """That reply's text."""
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
    reply: str | None = None
    for position, message in enumerate(messages):
        text = message["content"].strip()
        if message["role"] == "assistant":
            reply = text
        elif message["role"] == "user":
            after = kind_of(reply or "", wording)
            if not turns:
                turns.append(Turn(text, position=position, end=position + 1))
            elif reply is None:
                merged = f"{turns[-1].text}\n\n{text}".strip()
                parts = (*(turns[-1].parts or [turns[-1].text]), text)
                # What the user agreed to does not cover what they have added since.
                turns[-1] = replace(
                    turns[-1], text=merged, parts=parts, end=position + 1, go_on=False, guess=False
                )
            elif after == "escalate" and _says(text, wording.go_on_request):
                turns[-1] = replace(turns[-1], go_on=True)
            elif after == "abstain" and _says(text, wording.guess_request):
                turns[-1] = replace(turns[-1], guess=True)
            else:
                turns.append(Turn(text, after, reply, position=position, end=position + 1))
            reply = None
            if len(turns[-1].text) > MAX_TURN_CHARACTERS:
                raise too_long(len(turns[-1].text))
    if is_blank(turns[-1].text):
        raise UnusableError("The message is empty.")
    return turns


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


def _says(text: str, request: str) -> bool:
    return len(text) < 200 and normalize(text.strip("\"'“”.")) == normalize(request)


def kind_of(reply: str, wording: Wording) -> Decision:
    """The decision that a reply in a history came from, known by its wording."""
    if reply.startswith(wording.emergency):
        return "escalate"
    if reply.startswith(wording.clarify):
        return "clarify"
    if reply.endswith(wording.closing):
        return "abstain"
    return "redirect" if reply in (wording.greeting, wording.thanks) else "answer"
