"""The first stage of a turn: one call, as read from its messages and its LangChain config."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from askfirst.conversation.messages import ChatInput, to_messages, to_plain
from askfirst.conversation.screening import Room, ends, screen
from askfirst.conversation.turns import Turn, read_turns
from askfirst.conversation.wording import Wording
from askfirst.errors import UnusableError
from askfirst.settings import Settings

CONFIGURABLE = ("threshold", "alpha")


@dataclass(frozen=True)
class Request:
    messages: Sequence[BaseMessage]
    """Those that the guard can read. No other reaches the model that answers."""
    plain: Sequence[dict[str, str]]
    """The same as roles and texts, up to the user's last."""
    turns: Sequence[Turn]
    settings: Settings
    conversation: str
    scope: str
    """The conversation's id where the caller named one. Caches never cross from one to another."""
    best_guess: bool
    refusal: UnusableError | None
    """Why the newest message cannot be used. Then only its ends are here, to read for red flags."""
    turn_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.time)

    @property
    def is_tool_step(self) -> bool:
        return len(self.plain) < len(self.messages)


def read_request(
    value: ChatInput, config: RunnableConfig, settings: Settings, wording: Wording, room: Room
) -> Request:
    options = config.get("configurable", {})
    if changed := {name: options[name] for name in CONFIGURABLE if options.get(name) is not None}:
        settings = Settings.load(**dict(settings) | changed)

    try:
        messages = screen(to_messages(value), room, wording)
        plain = _up_to_the_user(to_plain(messages))
        turns, refusal = read_turns(plain, wording), None
    except UnusableError as error:
        messages = [HumanMessage(ends(value))]
        plain = to_plain(messages)
        turns, refusal = [Turn(plain[0]["content"])], error

    named = options.get("conversation_id", options.get("thread_id"))
    scope = "" if named is None else str(named)
    conversation = scope or _earlier_id(messages) or uuid.uuid4().hex
    best_guess = options.get("best_guess") is True
    return Request(messages, plain, turns, settings, conversation, scope, best_guess, refusal)


def _up_to_the_user(plain: list[dict[str, str]]) -> list[dict[str, str]]:
    """A tool's result belongs to the user's turn before it, which must still pass the gate."""
    if not plain or plain[-1]["role"] != "tool":
        return plain
    users = [index for index, message in enumerate(plain) if message["role"] == "user"]
    return plain[: max(users, default=-1) + 1]


def _earlier_id(messages: Sequence[BaseMessage]) -> str | None:
    ids = (m.response_metadata.get("askfirst", {}).get("conversation") for m in reversed(messages))
    return next(filter(None, ids), None)
