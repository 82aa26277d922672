"""One call, as read from its messages and its LangChain config."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from askfirst.messages import to_plain
from askfirst.settings import Settings

CONFIGURABLE = ("threshold", "alpha")


@dataclass(frozen=True)
class Case:
    """One call: the conversation, and the options that it came with."""

    messages: Sequence[dict[str, str]]
    settings: Settings
    originals: Sequence[BaseMessage] = ()
    """The same messages, for the answer chain."""
    conversation: str = field(default_factory=lambda: uuid.uuid4().hex)
    scope: str = ""
    """The conversation's id where the caller named one. Caches never cross from one to another."""
    best_guess: bool = False
    tool_step: bool = False
    turn_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.perf_counter)


def read_case(messages: Sequence[BaseMessage], config: RunnableConfig, settings: Settings) -> Case:
    options = config.get("configurable", {})
    if changed := {name: options[name] for name in CONFIGURABLE if options.get(name) is not None}:
        settings = Settings.load(**dict(settings) | changed)

    plain = to_plain(messages)
    # A tool's result belongs to the user's turn before it, which must still pass the gate.
    tool_step = bool(plain) and plain[-1]["role"] == "tool"
    while tool_step and plain and plain[-1]["role"] != "user":
        plain.pop()

    named = options.get("conversation_id", options.get("thread_id"))
    earlier = (m.response_metadata.get("askfirst", {}).get("conversation") for m in messages[::-1])
    ids: dict[str, Any] = {}
    if named is not None:
        ids = {"conversation": str(named), "scope": str(named)}
    elif found := next(filter(None, earlier), None):
        ids = {"conversation": found}
    guess = options.get("best_guess") is True
    return Case(plain, settings, best_guess=guess, tool_step=tool_step, **ids)
