"""Finds out, by asking once, which options a remote model honours, and then sends only those.

A client's fields do not tell. Reasoning models refuse a temperature or log-probabilities, and spend
a small token limit on thinking. Ollama and the Responses API return log-probabilities another way.
"""

import contextvars
import math
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable

TOP = 20
TRIAL = [
    {"role": "system", "content": "Reply Yes or No."},
    {"role": "user", "content": "Is ice cold?"},
]
THINKING = re.compile(r"(?s)<think>.*?(?:</think>|$)")


@dataclass(frozen=True)
class Abilities:
    limit: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The name of its token limit; None if it has none, or says nothing within a small one."""
    temperature: bool = False
    logprobs: bool = False


class Caller:
    def __init__(self, chain: Runnable[Any, Any]) -> None:
        self._chain = chain
        self._abilities: Abilities | None = None
        self._lock = threading.Lock()

    @property
    def abilities(self) -> Abilities:
        with self._lock:
            self._abilities = self._abilities or self._find_out()
            return self._abilities

    def ask(
        self, messages: Sequence[dict[str, Any]], tokens: int, times: int = 1, **wanted: Any
    ) -> list[Any]:
        """`wanted` may hold a `temperature` and `logprobs`."""
        return self._call(self.abilities, [messages] * times, tokens, **wanted)

    def _find_out(self) -> Abilities:
        # Other providers and chains take no such options, and are called as they are.
        if not (isinstance(self._chain, BaseChatModel) and hasattr(self._chain, "top_logprobs")):
            return Abilities()
        # The older name first: Ollama takes the newer one, and ignores it.
        limits = Abilities("max_tokens"), Abilities("max_completion_tokens")
        found = next((one for one in limits if visible(self._try(one, 8))), Abilities())
        warm = replace(found, temperature=True)
        if self._try(warm, 8, temperature=0):
            found = warm
        listed = top_tokens(self._try(found, 1, logprobs=True))
        on_the_words = sum(p for token, p in listed if token.strip().lower() in ("yes", "no"))
        return replace(found, logprobs=on_the_words > 0.1)

    def _try(self, abilities: Abilities, tokens: int, **wanted: Any) -> Any:
        """The reply, or an empty string if the server or its client refuses the options."""
        try:
            return self._call(abilities, [TRIAL], tokens, **wanted)[0]
        except Exception as error:
            if isinstance(error, TypeError) or getattr(error, "status_code", None) in (400, 422):
                return ""
            raise

    def _call(
        self,
        abilities: Abilities,
        prompts: Sequence[Sequence[dict[str, Any]]],
        tokens: int,
        temperature: float | None = None,
        logprobs: bool = False,
    ) -> list[Any]:
        options: dict[str, Any] = {}
        if abilities.limit == "max_tokens":  # ChatOpenAI would rename it
            own = getattr(self._chain, "extra_body", None) or {}
            options["extra_body"] = {**own, "max_tokens": tokens}
        elif abilities.limit:
            options["max_tokens"] = tokens
        if abilities.temperature and temperature is not None:
            options["temperature"] = temperature
        if logprobs:
            options |= {"logprobs": True, "top_logprobs": TOP}
        inputs = [convert_to_messages(prompt) for prompt in prompts]
        # An empty context hides the caller's callbacks, and so keeps this out of event streams.
        return contextvars.Context().run(self._chain.batch, inputs, **options)


def visible(reply: Any) -> str:
    text = reply.text if isinstance(reply, BaseMessage) else str(reply)
    return THINKING.sub("", text).strip()


def top_tokens(reply: Any) -> list[tuple[str, float]]:
    """The likeliest first tokens and their probabilities, if they come in OpenAI's form."""
    logprobs = getattr(reply, "response_metadata", {}).get("logprobs")
    content = logprobs.get("content") if isinstance(logprobs, dict) else None
    listed = content[0].get("top_logprobs") if content else None
    return [(entry["token"], math.exp(entry["logprob"])) for entry in listed or ()]
