"""Reduces LangChain chat input to roles and texts."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, ChatMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

from askfirst.conversation.turns import MAX_TURN_CHARACTERS
from askfirst.errors import InputError, UnusableError

ChatInput = LanguageModelInput | BaseMessage | Mapping[str, Any]

MAX_MESSAGES = 4_000
MAX_CHARACTERS = 4_000_000

ROLES = {
    "human": "user", "HumanMessageChunk": "user", "ai": "assistant", "AIMessageChunk": "assistant",
    "SystemMessageChunk": "system", "developer": "system",
}  # fmt: skip
TEXT_BLOCKS = ("text", "input_text", "output_text")


def to_messages(value: ChatInput, latest: int | None = None) -> list[BaseMessage]:
    """A string, message, role dict, prompt value, list, or graph state with `messages`."""
    items: Any = value
    if isinstance(value, Mapping) and "messages" in value:
        items = value["messages"]
    if isinstance(items, PromptValue):
        items = items.to_messages()
    if isinstance(items, str) or not isinstance(items, Sequence):
        items = [items]
    if latest:
        items = items[-latest:]
    if len(items) > MAX_MESSAGES:
        raise UnusableError(
            f"The history has {len(items):,} messages; the limit is {MAX_MESSAGES:,}."
        )
    try:
        return convert_to_messages(items)
    except (ValueError, TypeError, KeyError, NotImplementedError):
        # LangChain's own message would quote the patient's text.
        raise InputError(
            "The input must be a string or chat messages, each with a role and content."
        ) from None


def to_plain(messages: Sequence[BaseMessage]) -> list[dict[str, str]]:
    plain, room = [], MAX_CHARACTERS
    for message in messages:
        check_is_text(message)
        text = text_of(message)
        room -= len(text)
        if room < 0:
            raise UnusableError(
                f"The input is too long: the limit is {MAX_TURN_CHARACTERS:,} characters for a "
                f"message, and {MAX_CHARACTERS:,} for a history."
            )
        plain.append({"role": role_of(message), "content": well_formed(text), **notes_of(message)})
    return plain


def notes_of(message: BaseMessage) -> dict[str, str]:
    """What a reply of the guard's says about itself: `decision`, `reason`, and what it `asked`."""
    if role_of(message) != "assistant":
        return {}
    if facts := message.response_metadata.get("askfirst"):
        notes = {name: facts[name] for name in ("decision", "reason") if name in facts}
        return notes | {"asked": ",".join(facts.get("questions") or facts.get("missing", ()))}
    # LangChain puts a role dict's other keys here, which is how a logged history comes back.
    given = message.additional_kwargs
    return {name: str(given[name]) for name in ("decision", "reason", "asked") if name in given}


def role_of(message: BaseMessage) -> str:
    role = message.role if isinstance(message, ChatMessage) else message.type
    return ROLES.get(role, role)


def text_of(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    texts = [
        block if isinstance(block, str) else str(block.get("text", ""))
        for block in message.content
        if isinstance(block, str) or block.get("type") in TEXT_BLOCKS
    ]
    # A model's blocks break in mid-sentence, at each citation. A person's are separate texts.
    return ("" if role_of(message) == "assistant" else "\n").join(texts)


def check_is_text(message: BaseMessage) -> None:
    if role_of(message) != "user" or isinstance(message.content, str):
        return
    for block in message.content:
        if isinstance(block, dict) and block.get("type") not in TEXT_BLOCKS:
            raise UnusableError(
                f"A message holds a block of type {block.get('type')}, and the guard reads "
                "only text. Describe it in words instead."
            )


def well_formed(text: str) -> str:
    """Without lone surrogates, which tokenizers and JSON writers refuse."""
    return text.encode(errors="replace").decode()
