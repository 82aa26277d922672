"""Label probabilities from a model that shows no hidden states."""

import contextvars
import math
import re
import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable

from askfirst.journal import digest
from askfirst.model.template import Message
from askfirst.rule import NONE_OF_THESE
from askfirst.sets.forms import YES_NO_LABELS, Question
from askfirst.sets.options import LETTERS
from askfirst.sets.scorer import DRAFT_TOKENS, Scored, prompt

SAMPLES = 8
TOP = 20
CHECK = "{question}\nProposed answer: {draft}\nIs the proposed answer correct?"


class RemoteScorer:
    """Uses the first token's top log-probabilities, or repeated samples where there are none."""

    def __init__(self, answer: Runnable[Any, Any], name: str, address: str | None = None) -> None:
        self.name = name
        # Without an address, the same name could be any model the next time.
        self.identity = digest(name, address or uuid.uuid4().hex)
        self._answer = answer
        # Other providers and chains take no such options, and are called as they are.
        self._like_openai = isinstance(answer, BaseChatModel) and hasattr(answer, "top_logprobs")

    def score(self, question: Question) -> Scored:
        # An empty context hides the caller's callbacks, and so keeps this out of event streams.
        return contextvars.Context().run(self._score, question)

    def _score(self, question: Question) -> Scored:
        messages = prompt(question.form, question.prompt)
        words: Sequence[str]
        if question.form == "options":
            labels, words = list(question.options), LETTERS[: len(question.options)]
        elif question.form == "yes_no":
            labels, words = list(YES_NO_LABELS), ("Yes", "No", "It")
        else:
            (reply,) = self._ask(messages, 1, temperature=0, max_tokens=2 * DRAFT_TOKENS)
            draft = _text(reply).strip().partition("\n")[0]
            labels, words = [draft, NONE_OF_THESE], ("Yes", "No")
            messages = prompt("yes_no", CHECK.format(question=question.prompt, draft=draft))
        listed = self._top_tokens(messages)
        weights = from_top_tokens(listed, words) if listed else self._sample(messages, words)
        method = digest(prompt(question.form, ""), CHECK, TOP if listed else SAMPLES)
        return Scored(labels, [weight / sum(weights) for weight in weights], method)

    def _top_tokens(self, messages: Sequence[Message]) -> list[tuple[str, float]]:
        if not self._like_openai:
            return []
        try:
            (reply,) = self._ask(messages, 1, max_tokens=1, logprobs=True, top_logprobs=TOP)
        except Exception as error:
            if getattr(error, "status_code", None) not in (400, 422):
                raise
            return []  # some servers refuse the option, where others ignore it
        content = (reply.response_metadata.get("logprobs") or {}).get("content") or [{}]
        return [(t["token"], math.exp(t["logprob"])) for t in content[0].get("top_logprobs") or ()]

    def _sample(self, messages: Sequence[Message], words: Sequence[str]) -> list[float]:
        # Letters keep their case, since "a" is also a word.
        pattern = re.compile(rf"\b({'|'.join(words)})\b", 0 if words[0] == "A" else re.IGNORECASE)
        replies = self._ask(messages, SAMPLES, temperature=1, max_tokens=8)
        votes = [found[1].title() for r in replies if (found := pattern.search(_text(r)))]
        unclear = SAMPLES - len(votes)
        return [votes.count(word) + (unclear + 1) / len(words) for word in words]

    def _ask(self, messages: Sequence[Message], times: int, **options: Any) -> list[Any]:
        known = options if self._like_openai else {}
        return self._answer.batch([convert_to_messages(messages)] * times, **known)


def from_top_tokens(listed: Sequence[tuple[str, float]], words: Sequence[str]) -> list[float]:
    """Each word's probability. One that is not listed gets the most that it could have had."""
    found = [
        sum(p for token, p in listed if token.strip(" \n(*.").lower() == word.lower())
        for word in words
    ]
    rest = max(1 - sum(p for _, p in listed), 1e-9)
    most = max(min(*(p for _, p in listed), rest), 1e-12)
    return [p or most for p in found]


def _text(reply: Any) -> str:
    return reply.text if isinstance(reply, BaseMessage) else str(reply)
