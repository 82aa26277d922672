"""A model that shows no hidden states as the one that answers: a server's, or any chain."""

import re
import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableLambda
from torch import Tensor

from askfirst.backends.abilities import TOP, Caller, top_tokens, visible
from askfirst.backends.answerer import Cue, Speech
from askfirst.conversation.messages import role_of, text_of
from askfirst.digests import digest
from askfirst.errors import ProfileError
from askfirst.profiles.recipe import Prompt

SAMPLES = 8
EXPLAIN = (
    'The user has been told that the answer to their last question is "{label}" '
    "Explain briefly why. Give only the reasons."
)


class RemoteAnswerer:
    """Uses the first token's top log-probabilities, or repeated samples where there are none."""

    depth = 0

    def __init__(self, chain: Runnable[Any, Any], name: str, address: str | None = None) -> None:
        """`address` is given for a server that the guard has connected to itself."""
        self.name = self.key = name
        # Without an address, the same name could be any model the next time.
        self.identity = digest(name, address or uuid.uuid4().hex)
        self.chain = chain
        self._caller = Caller(chain)
        self._is_ours = address is not None

    def prepare(self, layers: tuple[int, ...]) -> None:
        pass

    def method(self, prompt: Prompt, check: str) -> str:
        how = TOP if self._caller.abilities.logprobs else SAMPLES
        return digest(prompt.messages(""), check, how)

    def weigh(
        self, prompt: Prompt, text: str, words: Sequence[str], thought: str = ""
    ) -> list[float]:
        if thought:
            text = f"{text}\n\nYour own reasoning on this question: {thought}"
        messages = prompt.messages(text)
        if not self._caller.abilities.logprobs:
            weights = self._sample(messages, words)
        elif listed := top_tokens(self._caller.ask(messages, 1, logprobs=True)[0]):
            weights = from_top_tokens(listed, words)
        else:
            raise ProfileError(
                "The server has stopped giving log-probabilities. Run `askfirst calibrate` again."
            )
        return [weight / sum(weights) for weight in weights]

    def read(self, prompt: Prompt, text: str, layers: tuple[int, ...]) -> Tensor:
        raise ValueError("A remote model has no layers to read.")

    def draft(
        self, prompt: Prompt, text: str, tokens: int, end: str, layers: tuple[int, ...]
    ) -> tuple[str, Tensor | None]:
        (reply,) = self._caller.ask(prompt.messages(text), 2 * tokens, temperature=0)
        return visible(reply).partition("\n")[0], None

    def answer(self, cue: Cue) -> Speech:
        lead, messages, chain = cue.preface, list(cue.messages), self.chain
        if self._is_ours:
            chain = RunnableLambda(self._greedy)
        if cue.opening:
            lead += f"{cue.opening}\n\n"
            messages = _instructed(messages, EXPLAIN.format(label=cue.opening))
        if lead:
            # LangGraph would stream the chain's tokens without the words that stand before them.
            chain = chain.with_config(tags=["nostream"])
        return Speech(lead, chain, messages, is_bare=isinstance(self.chain, BaseChatModel))

    def _greedy(self, _messages: Any, **options: Any) -> Runnable[Any, Any]:
        """A step of the answer, so that a server which is down fails the turn like any other."""
        greedy = {"temperature": 0} if self._caller.abilities.temperature else {}
        return self.chain.bind(**greedy | options)

    def _sample(self, messages: Sequence[dict[str, Any]], words: Sequence[str]) -> list[float]:
        # Letters keep their case, since "a" is also a word.
        pattern = re.compile(rf"\b({'|'.join(words)})\b", 0 if words[0] == "A" else re.IGNORECASE)
        replies = self._caller.ask(messages, 8, temperature=1, times=SAMPLES)
        found = (pattern.search(visible(reply)) for reply in replies)
        votes = [word[1].title() for word in found if word]
        unclear = SAMPLES - len(votes)
        return [votes.count(word) + (unclear + 1) / len(words) for word in words]


def _instructed(messages: list[BaseMessage], instruction: str) -> list[BaseMessage]:
    """In the one system message: retrievers search for the last, and roles must alternate."""
    if role_of(messages[0]) == "system":
        return [SystemMessage(f"{text_of(messages[0])}\n\n{instruction}"), *messages[1:]]
    return [SystemMessage(instruction), *messages]


def from_top_tokens(listed: Sequence[tuple[str, float]], words: Sequence[str]) -> list[float]:
    """Each word's probability. One that is not listed gets the most that it could have had."""
    found = [
        sum(p for token, p in listed if token.strip(" \n(*.").lower() == word.lower())
        for word in words
    ]
    rest = max(1 - sum(p for _, p in listed), 1e-9)
    most = max(min(*(p for _, p in listed), rest), 1e-12)
    return [p or most for p in found]
