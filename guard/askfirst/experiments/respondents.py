"""The model under test, here or on a server: it writes replies and weighs options."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from askfirst import remote
from askfirst.chat_model import LocalChatModel
from askfirst.journal import digest
from askfirst.model.local import Frame, LocalModel
from askfirst.model.template import SLOT, Message
from askfirst.sets.forms import Question
from askfirst.sets.local import OPENING, LocalScorer
from askfirst.sets.options import LETTERS
from askfirst.sets.remote import RemoteScorer
from askfirst.sets.scorer import DOCTOR, prompt
from askfirst.settings import Settings

Shots = tuple[tuple[str, str], ...]
"""Worked examples: a question with its options, and the right letter."""

REASON = f"{DOCTOR} Reason briefly, step by step, before you choose an option."
REASONING = "Reasoning step by step:"


class LocalRespondent:
    def __init__(self, model: LocalModel) -> None:
        self.name = f"{model.name} ({model.precision} precision)"
        self._model = model
        self._chat = LocalChatModel(loaded=model)
        self._scorer = LocalScorer(model, {})
        self.identity = digest(self._scorer.identity, prompt("options", ""), REASON, REASONING)
        self._frame = cache(self._make_frame)

    def say(self, messages: Sequence[Message], limit: int, opening: str = "") -> tuple[str, bool]:
        """A reply that starts with `opening`, and whether it ended by itself."""
        reply = self._chat.invoke(list(messages), max_tokens=limit, opening=opening)
        return reply.text, reply.response_metadata["finish_reason"] != "length"

    def weigh(self, question: Question, shots: Shots = (), reasoning: int = 0) -> list[float]:
        """The options' probabilities, after up to `reasoning` tokens of thought."""
        if not shots and not reasoning:
            return self._scorer.score(question).probabilities
        model, encode = self._model, self._model.template.encode
        tokens = model.template.chat(_messages(question.prompt, shots, bool(reasoning)))
        context = model.start(self._frame(shots, bool(reasoning)), tokens)
        if reasoning:
            tokens += encode(REASONING)
            tokens += [token.id for token in model.generate(context, tokens, reasoning)]
            tokens += encode("\n")
        logits = model.run(context, tokens + encode(OPENING))
        letters = [encode(f"{OPENING} {letter}")[-1] for letter in LETTERS[: len(question.options)]]
        return logits[letters].double().softmax(0).tolist()

    def _make_frame(self, shots: Shots, reasons: bool) -> Frame:
        return self._model.frame(_messages(SLOT, shots, reasons))


class RemoteRespondent:
    def __init__(self, settings: Settings) -> None:
        self._chat = remote.connect(settings)
        self.name = str(settings.answer_model)
        self._scorer = RemoteScorer(self._chat, self.name, settings.answer_url)
        self.identity = digest(self._scorer.identity, prompt("options", ""), REASON, REASONING)

    def say(self, messages: Sequence[Message], limit: int, opening: str = "") -> tuple[str, bool]:
        """A server cannot be made to start with `opening`."""
        reply = self._chat.invoke(list(messages), max_tokens=limit)
        return reply.text, reply.response_metadata.get("finish_reason") != "length"

    def weigh(self, question: Question, shots: Shots = (), reasoning: int = 0) -> list[float]:
        parts = [f"{shown}\n{OPENING} {letter}." for shown, letter in shots]
        if reasoning:
            thought, _ = self.say(_messages(question.prompt, shots, True), reasoning)
            parts.append(f"Your reasoning on the next question: {thought}")
        text = "\n\n".join([*parts, question.text])
        return self._scorer.score(replace(question, text=text)).probabilities


Respondent = LocalRespondent | RemoteRespondent


def open_respondent(settings: Settings, model: LocalModel | None = None) -> Respondent:
    if settings.answer_url:
        return RemoteRespondent(settings)
    return LocalRespondent(model or LocalModel.load(settings))


def _messages(text: str, shots: Shots, reasons: bool) -> list[Message]:
    system, question = prompt("options", text)
    messages = [system | {"content": REASON} if reasons else system]
    for shown, letter in shots:
        messages.append({"role": "user", "content": shown})
        messages.append({"role": "assistant", "content": f"{OPENING} {letter}."})
    return [*messages, question]
