"""The local model as a LangChain chat model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from pydantic import Field

from askfirst.backends.engine.model import LocalModel
from askfirst.backends.engine.runner import Token
from askfirst.backends.engine.template import Message
from askfirst.conversation.messages import to_plain
from askfirst.digests import digest
from askfirst.profiles.recipe import Prompt
from askfirst.settings import Precision, Settings

PROMPT = Prompt(
    system=(
        "You are a careful medical assistant. Answer briefly and in plain words, using the facts "
        "that the user gave. Say when to see a doctor or a pharmacist. Never make up a fact."
    )
)
MARKUP_TOKENS = 8
"""What a chat template adds to each message, at most."""


class LocalChatModel(BaseChatModel):
    """An unguarded local model. It loads when first used, with `Settings` for what is not given."""

    model: str = "auto"
    precision: Precision = "auto"
    max_tokens: int = Field(256, ge=1)
    temperature: float = Field(0, ge=0)
    stop: list[str] | None = None
    loaded: LocalModel | None = Field(None, exclude=True, repr=False)

    @property
    def _llm_type(self) -> str:
        return "askfirst-local"

    @property
    def local(self) -> LocalModel:
        return self.loaded or self._own_model

    @cached_property
    def _own_model(self) -> LocalModel:
        given = self.model_dump(include={"model", "precision"}, exclude_unset=True)
        return LocalModel.load(Settings.load(**given))

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        *,
        preface: str = "",
        opening: str = "",
        conversation: str = "",
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        """The reply starts with `preface`, unseen by the model, and `opening`, which it goes on."""
        model, limit = self.local, kwargs.get("max_tokens", self.max_tokens)
        plain, omitted = self._fit(to_plain(messages), limit)
        prompt = model.template.chat(plain) + model.template.encode(opening)
        if preface or opening:
            yield _chunk(preface + opening)

        # A conversation with no id is known by its history, as it was at the last answer.
        resume = conversation or digest(plain[:-2])
        context = model.start(model.frame(PROMPT), prompt[:-1], resume=resume)
        temperature = kwargs.get("temperature", self.temperature)
        tokens = model.generate(
            context, prompt, limit, temperature=temperature, seed=kwargs.get("seed")
        )
        count = 0

        def counted() -> Iterator[Token]:
            nonlocal count
            for token in tokens:
                count += 1
                yield token

        yield from map(_chunk, _until(model.spell(counted(), prompt), stop or self.stop or ()))
        model.cache.put(conversation or digest(plain), context)

        full = count >= min(limit, model.max_tokens - len(prompt))
        metadata = {"model_name": model.name, "finish_reason": "length" if full else "stop"}
        usage = {"input_tokens": len(prompt), "output_tokens": count}
        yield _chunk(
            "",
            response_metadata=metadata | {"omitted_messages": omitted},
            usage_metadata=usage | {"total_tokens": sum(usage.values())},
            chunk_position="last",
        )

    def _fit(self, messages: Sequence[Message], limit: int) -> tuple[list[Message], int]:
        """The system prompt and the latest messages that fit, and how many others there were."""
        system = [message for message in messages if message["role"] == "system"]
        system = system or [{"role": "system", "content": PROMPT.system}]
        spoken = [
            message if message["role"] == "assistant" else message | {"role": "user"}
            for message in messages
            if message["role"] != "system"
        ]

        def size(message: Message) -> int:
            return len(self.local.template.encode(message["content"])) + MARKUP_TOKENS

        room = self.local.max_tokens - limit - sum(map(size, system))
        start = len(spoken) - 1
        for index in reversed(range(len(spoken))):
            if (room := room - size(spoken[index])) < 0:
                return system + spoken[start:], start
            if spoken[index]["role"] == "user":
                start = index
        return system + spoken[start:], 0


def _chunk(text: str, **fields: Any) -> ChatGenerationChunk:
    return ChatGenerationChunk(message=AIMessageChunk(content=text, **fields))


def _until(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """The text before the first stop, holding back what could be the start of one."""
    held, lag = "", max(map(len, stops), default=1) - 1
    for piece in pieces:
        held += piece
        if found := [held.index(stop) for stop in stops if stop in held]:
            held = held[: min(found)]
            break
        if len(held) > lag:
            yield held[: len(held) - lag]
            held = held[len(held) - lag :]
    if held:
        yield held
