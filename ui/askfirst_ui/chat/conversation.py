"""One tab's conversation. It lives on the server, so a browser cannot forge its history."""

import threading
import uuid
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Exchange:
    question: str
    reply: str = ""
    facts: dict[str, Any] | None = None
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

    def messages(self) -> list[dict[str, str]]:
        said = (
            pair for e in self.exchanges for pair in (("user", e.question), ("assistant", e.reply))
        )
        return [{"role": role, "content": text} for role, text in said if text]
