"""Refuses a newest message that the guard cannot read, and leaves out earlier ones.

A checkpointed thread keeps a refused message for good, so it must cost no later turn.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from askfirst.conversation.messages import (
    ChatInput,
    check_is_text,
    notes_of,
    role_of,
    text_of,
    to_messages,
    well_formed,
)
from askfirst.conversation.replies import decision_of
from askfirst.conversation.turns import MAX_TURN_CHARACTERS, is_blank, too_long
from askfirst.conversation.wording import Wording
from askfirst.errors import UnusableError

END = 250
"""Characters at each end of a refused message that are still read for red flags."""
GAP = "\n[…]\n"


class Room(NamedTuple):
    """How many tokens a question may have, and how to count them."""

    tokens: int
    count: Callable[[str], int]


def screen(messages: Sequence[BaseMessage], room: Room, wording: Wording) -> list[BaseMessage]:
    """The messages that the guard can read, without the others and the replies to them."""
    newest = max((i for i, m in enumerate(messages) if role_of(m) == "user"), default=None)
    kept: list[BaseMessage] = []
    question = _Question(room)
    skipping = False
    for index, message in enumerate(messages):
        role = role_of(message)
        if role == "user":
            try:
                text = _readable(message, room)
                if question.overflowed and question.refusal(text):
                    # The question has no room left for a reply, so this one starts afresh.
                    dropped, kept = kept[question.start :], kept[: question.start]
                    kept += [other for other in dropped if role_of(other) == "system"]
                    question = _Question(room, len(kept))
                question.add(text)
                skipping = False
            except UnusableError:
                if index == newest:
                    raise
                skipping = True
        if skipping and role != "system":
            continue
        kept.append(message)
        if role == "assistant":
            question.characters = 0
            kind, _ = decision_of({"content": text_of(message), **notes_of(message)}, wording)
            if kind != "clarify":
                question = _Question(room, len(kept))
    return kept


def ends(value: ChatInput) -> str:
    """The text of the newest message, if it is the user's, with `GAP` for a long one's middle."""
    text = "".join(text_of(m) for m in to_messages(value, latest=1) if role_of(m) == "user")
    return well_formed(text if len(text) <= 2 * END else text[:END] + GAP + text[-END:]).strip()


def _readable(message: BaseMessage, room: Room) -> str:
    check_is_text(message)
    text = text_of(message)
    if refusal := _Question(room).refusal(text):
        raise refusal
    if is_blank(text):
        raise UnusableError("The message is empty.")
    return text


@dataclass
class _Question:
    """The size of the user's messages since the last reply that asked for nothing."""

    room: Room
    start: int = 0
    characters: int = 0
    """Of the turn: the messages since the last reply of any kind."""
    texts: list[str] = field(default_factory=list)
    most_tokens: int = 0
    overflowed: bool = False

    def refusal(self, text: str) -> UnusableError | None:
        if (characters := self.characters + len(text.strip())) > MAX_TURN_CHARACTERS:
            return too_long(characters)
        if self.most_tokens + _most_tokens(text) <= self.room.tokens:
            return None
        tokens = self.room.count(well_formed("\n\n".join([*self.texts, text])))
        if tokens <= self.room.tokens:
            return None
        return UnusableError(
            f"The question is too long: {tokens:,} tokens, and the limit is {self.room.tokens:,}."
        )

    def add(self, text: str) -> None:
        if refusal := self.refusal(text):
            self.overflowed = True
            raise refusal
        self.texts.append(text)
        self.characters += len(text.strip()) + len("\n\n")
        self.most_tokens += _most_tokens(text)


def _most_tokens(text: str) -> int:
    """A token is at least a byte, so most histories need no tokenizer."""
    return len(unicodedata.normalize("NFKC", text).lower().encode(errors="replace")) + 2
