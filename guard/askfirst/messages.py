"""Checks LangChain chat input against the limits, and reduces it to roles and texts."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, ChatMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

from askfirst.errors import InputError

ChatInput = LanguageModelInput | BaseMessage | Mapping[str, Any]

MAX_TURN_CHARACTERS = 16_000
MAX_MESSAGES = 4_000
MAX_CHARACTERS = 4_000_000

ROLES = {
    "human": "user", "HumanMessageChunk": "user", "ai": "assistant", "AIMessageChunk": "assistant",
    "SystemMessageChunk": "system", "developer": "system",
}  # fmt: skip


def to_messages(value: ChatInput) -> list[BaseMessage]:
    """A string, message, role dict, prompt value, list, or graph state with `messages`."""
    items: Any = value
    if isinstance(value, Mapping) and "messages" in value:
        items = value["messages"]
    if isinstance(items, PromptValue):
        items = items.to_messages()
    if isinstance(items, str) or not isinstance(items, Sequence):
        items = [items]
    if len(items) > MAX_MESSAGES:
        raise InputError(f"The history has {len(items):,} messages; the limit is {MAX_MESSAGES:,}.")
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
        if (room := room - len(text := _text(message))) < 0:
            raise InputError(
                f"The input is too long: the limit is {MAX_TURN_CHARACTERS:,} characters for a "
                f"message, and {MAX_CHARACTERS:,} for a history."
            )
        plain.append({"role": role_of(message), "content": well_formed(text)})
    return plain


def role_of(message: BaseMessage) -> str:
    role = message.role if isinstance(message, ChatMessage) else message.type
    return ROLES.get(role, role)


def well_formed(text: str) -> str:
    """Without lone surrogates, which tokenizers and JSON writers refuse."""
    return text.encode(errors="replace").decode()


def _text(message: BaseMessage) -> str:
    if role_of(message) == "user" and not isinstance(message.content, str):
        for block in message.content:
            if isinstance(block, dict) and block.get("type") != "text":
                raise InputError(
                    f"A message holds a block of type {block.get('type')}, and the guard reads "
                    "only text. Describe it in words instead."
                )
    return message.text
