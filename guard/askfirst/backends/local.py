"""The guard's own model as the one that answers, alone or at the end of a chain."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from torch import Tensor

from askfirst.backends.answerer import Cue, Speech
from askfirst.backends.chat_model import LocalChatModel
from askfirst.backends.engine.context import Context
from askfirst.backends.engine.model import LocalModel
from askfirst.digests import digest
from askfirst.profiles.head import pool
from askfirst.profiles.profile import local_name
from askfirst.profiles.recipe import Prompt

Chain = Runnable[Any, Any]


class LocalAnswerer:
    def __init__(self, model: LocalModel, chain: Chain | None = None) -> None:
        """`chain` holds a `LocalChatModel` that has `model` loaded."""
        self.name, self.key, self.depth = model.name, local_name(model.precision), model.depth
        self.identity = digest(model.revision, model.precision)
        self.chain = chain or LocalChatModel(loaded=model)
        self._model = model

    def prepare(self, layers: tuple[int, ...]) -> None:
        self._model.runner.prepare(layers)

    def method(self, prompt: Prompt, check: str) -> str:
        return self._model.frame(prompt).digest

    def weigh(
        self, prompt: Prompt, text: str, words: Sequence[str], thought: str = ""
    ) -> list[float]:
        encode = self._model.template.encode
        if thought:
            context, tokens = self._start(prompt.model_copy(update={"opening": ""}), text)
            tokens += encode(f"{thought}\n{prompt.opening}")
        else:
            context, tokens = self._start(prompt, text)
        # Each word's first token, as the tokenizer spells it after the opening.
        before = len(encode(prompt.opening))
        firsts = [encode(f"{prompt.opening} {word}".lstrip())[before] for word in words]
        return self._model.run(context, tokens)[firsts].double().softmax(0).tolist()

    def read(self, prompt: Prompt, text: str, layers: tuple[int, ...]) -> Tensor:
        context, tokens = self._start(prompt, text, layers)
        return self._model.run(context, tokens, layers)[:, -1:]

    def draft(
        self, prompt: Prompt, text: str, tokens: int, end: str, layers: tuple[int, ...]
    ) -> tuple[str, Tensor | None]:
        model, written = self._model, []
        context, given = self._start(prompt, text)
        for token in model.generate(context, given, tokens):
            written.append(token.id)
            draft = model.template.decode(written)
            if re.search(end, draft):
                break
        if len(written) == tokens and not re.search(end, draft):
            draft = draft.rsplit(" ", 1)[0]  # the last word may be cut
        del context.tokens[len(given) :]
        return draft.strip(), pool(model.run(context, given + written, layers))

    def answer(self, cue: Cue) -> Speech:
        def steered(chat: LocalChatModel) -> Chain:
            return chat.bind(preface=cue.preface, opening=cue.opening, conversation=cue.scope)

        # A small model that sees the guard abstain on this subject says the same again.
        messages = [m for index, m in enumerate(cue.messages) if index not in cue.abstentions]
        is_bare = isinstance(self.chain, LocalChatModel)
        trusted = len(cue.preface + cue.opening)
        return Speech("", swap_last_model(self.chain, steered), messages, trusted, is_bare)

    def _start(
        self, prompt: Prompt, text: str, layers: tuple[int, ...] = ()
    ) -> tuple[Context, list[int]]:
        model, frame = self._model, self._model.frame(prompt)
        tokens = [*frame.head, *model.template.encode(text), *frame.tail]
        return model.start(frame, frame.head, layers), tokens


def last_model(chain: Chain) -> LocalChatModel | None:
    """The last `LocalChatModel` among a chain's steps. One inside a function cannot be seen."""
    if isinstance(chain, RunnableBindingBase):
        return last_model(chain.bound)
    if isinstance(chain, RunnableSequence):
        return next(filter(None, map(last_model, reversed(chain.steps))), None)
    return chain if isinstance(chain, LocalChatModel) else None


def swap_last_model(chain: Chain, swap: Callable[[LocalChatModel], Chain]) -> Chain:
    if isinstance(chain, RunnableBindingBase):
        return chain.model_copy(update={"bound": swap_last_model(chain.bound, swap)})
    if isinstance(chain, RunnableSequence):
        steps = chain.steps
        last = max(index for index, step in enumerate(steps) if last_model(step))
        steps[last] = swap_last_model(steps[last], swap)
        return RunnableSequence(*steps, name=chain.name)
    assert isinstance(chain, LocalChatModel)
    return swap(chain)
