"""Finds the question in a conversation, and which of the three forms it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from askfirst.conversation.options import lay_out, split_options
from askfirst.conversation.phrasing import ASKS_OPENLY, is_yes_no
from askfirst.conversation.turns import Turn, open_question

Form = Literal["options", "yes_no", "open"]
FORMS: tuple[Form, ...] = get_args(Form)

YES_NO_LABELS = ("yes", "no", "it depends")
CONTEXT_TURNS = 3


@dataclass(frozen=True)
class Question:
    form: Form
    text: str
    """The question with its context and added facts, without its options."""
    options: tuple[str, ...] = ()
    """Labels such as "B. Pancreas", under the user's own letters or numbers."""

    @property
    def prompt(self) -> str:
        """Options are lettered from A, whatever marks the user gave them."""
        texts = (option.partition(". ")[2] for option in self.options)
        return lay_out(self.text, list(texts))


def read_question(thread: Sequence[Turn]) -> Question:
    """The question that the last turn asks or adds to, merged with its context into one text."""
    current = list(open_question(thread))
    while len(current) < len(thread) and current[0].asked and not _asks(current[0].text):
        current = [*open_question(thread[: -len(current)]), *current]  # the answer asked back
    earlier = [turn.text for turn in thread[: -len(current)][-CONTEXT_TURNS:]]
    # What follows a clarification adds to the question, even where it asks something on the side.
    fresh = (t for t in reversed(current) if t.after != "clarify" and _asks(t.text))
    first = next((turn for turn in current if _asks(turn.text)), current[0])
    asking = next(fresh, first)
    stem, options = split_options(asking.text)
    # The question goes last, where a small model heeds it best.
    facts = [_with_question(turn) for turn in current if turn is not asking]
    form: Form = "options" if options else "yes_no" if is_yes_no(stem) else "open"
    return Question(form, "\n".join([*earlier, *facts, stem]), options)


def _asks(text: str) -> bool:
    return "?" in text or bool(ASKS_OPENLY.match(text) or split_options(text)[1]) or is_yes_no(text)


def _with_question(turn: Turn) -> str:
    """A reply of a few words means nothing without the questions that it answers."""
    return f"({turn.asked}) {turn.text}" if turn.asked and len(turn.text) < 60 else turn.text
