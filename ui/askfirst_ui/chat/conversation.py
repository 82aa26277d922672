"""One tab's conversation. It lives on the server, so a browser cannot forge its history."""

import threading
import uuid
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from askfirst_ui.chat import words


@dataclass(eq=False)
class Exchange:
    question: str
    reply: str = ""
    facts: dict[str, Any] | None = None
    ending: str | None = None
    """The reply's `askfirst_ending`, once its last chunk has come."""
    running: bool = True
    stop: threading.Event = field(default_factory=threading.Event)


@dataclass
class Conversation:
    exchanges: list[Exchange] = field(default_factory=list)
    id: str = ""
    """Given at the first message, since every tab starts from a copy of one empty conversation."""

    def ask(self, question: str) -> Exchange:
        self.stop()
        self.id = self.id or uuid.uuid4().hex
        self.exchanges.append(exchange := Exchange(question))
        return exchange

    def withdraw(self, exchange: Exchange) -> None:
        self.exchanges = [other for other in self.exchanges if other is not exchange]

    def stop(self) -> None:
        for exchange in self.exchanges[-1:]:
            exchange.stop.set()

    def clear(self) -> None:
        self.stop()
        self.exchanges, self.id = [], ""

    def messages(self) -> list[BaseMessage]:
        """A question that was stopped gets a reply too, or it would be merged into the next."""
        messages: list[BaseMessage] = []
        for exchange in self.exchanges:
            metadata = {"askfirst": exchange.facts} if exchange.facts else {}
            messages.append(HumanMessage(exchange.question))
            messages.append(AIMessage(exchange.reply or words.STOPPED, response_metadata=metadata))
        return messages[:-1]
