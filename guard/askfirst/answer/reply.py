"""Speaks a script, chunk by chunk. However that ends, the log learns what the user was shown."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from dataclasses import asdict
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from askfirst.answer.agreement import Censor
from askfirst.answer.endings import Ending, LastReason, ending_of, reason_of, says_something
from askfirst.answer.script import Script
from askfirst.backends.answerer import Answerer
from askfirst.conversation.wording import Wording
from askfirst.errors import AnswerError
from askfirst.recorder import Recorder


class Reply:
    """All the logic of speaking. `speak` and `aspeak` only fetch the model's pieces for it."""

    def __init__(
        self, script: Script, answerer: Answerer | None, wording: Wording, recorder: Recorder
    ) -> None:
        self._script, self._recorder = script, recorder
        self._phrases = wording.spoken_in(script.language)
        self._speech = answerer.answer(script.cue) if answerer and script.cue else None
        self._lead = self._speech.lead if self._speech else script.words
        self._censor = Censor(script.contradiction, self._speech.trusted if self._speech else 0)
        self._heard = LastReason()
        self._metadata: dict[str, Any] = {}
        self._said_something = script.cue is None
        self._shown: list[str] = []
        self._first_word: float | None = None

    def speak(self, config: RunnableConfig, whole: bool, **kwargs: Any) -> Iterator[AIMessageChunk]:
        """With `whole`, nobody reads along, so a chain is invoked: LangChain retries no stream."""
        with self:
            yield self._first()
            if speech := self._speech:
                call = speech.messages, self._listening(config)
                if whole and not speech.is_bare:
                    yield self._relay(speech.chain.invoke(*call, **kwargs))
                else:
                    for piece in speech.chain.stream(*call, **kwargs):
                        yield self._relay(piece)
                        if self._censor.ended:
                            break
            yield self._last()

    async def aspeak(
        self, config: RunnableConfig, whole: bool, **kwargs: Any
    ) -> AsyncGenerator[AIMessageChunk, None]:
        async with self:
            yield self._first()
            if speech := self._speech:
                call = speech.messages, self._listening(config)
                if whole and not speech.is_bare:
                    yield self._relay(await speech.chain.ainvoke(*call, **kwargs))
                else:
                    async for piece in speech.chain.astream(*call, **kwargs):
                        yield self._relay(piece)
                        if self._censor.ended:
                            break
            yield self._last()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.close(error)

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        await asyncio.shield(asyncio.to_thread(self.close, error))

    def close(self, error: BaseException | None) -> None:
        self._recorder.close(self._script.receipt, "".join(self._shown), error, self._first_word)

    def _listening(self, config: RunnableConfig) -> RunnableConfig:
        return merge_configs(config, {"callbacks": [self._heard]})

    def _first(self) -> AIMessageChunk:
        assessment = self._script.assessment
        metadata = {"askfirst": asdict(assessment)}
        own_id = assessment.turn_id if self._lead else None
        return self._show(AIMessageChunk(content=self._lead, response_metadata=metadata, id=own_id))

    def _relay(self, piece: Any) -> AIMessageChunk:
        chunk = _to_chunk(piece)
        self._metadata |= {k: v for k, v in chunk.response_metadata.items() if v is not None}
        self._said_something |= says_something(chunk)
        if self._lead:
            chunk.id = None
        if self._script.contradiction:
            chunk.content = self._censored(chunk.content)
        return self._show(chunk)

    def _last(self) -> AIMessageChunk:
        parts = [self._censor.feed("", last=True)]
        ending = self._ending()
        if ending != "complete":
            parts.append(self._phrases.unfinished(ending))
        if count := self._metadata.get("omitted_messages"):
            parts.append(self._phrases.forgotten.replace("{count}", str(count)))
        chunk = AIMessageChunk(content="\n\n".join(parts), chunk_position="last")
        chunk.response_metadata["askfirst_ending"] = ending
        return self._show(chunk)

    def _ending(self) -> Ending:
        if self._censor.ended:
            return "wavered"
        reason = reason_of(self._metadata) or self._heard.reason
        if not reason and self._metadata.get("model_provider") == "openai":
            raise AnswerError("The answer server's stream was cut short.")
        return ending_of(reason, self._said_something)

    def _censored(self, content: Any) -> Any:
        """Only text is held back. Citations, images and other blocks pass as they are."""
        if isinstance(content, str):
            return self._censor.feed(content)
        if isinstance(content, list):
            return [self._censored(block) for block in content]
        if content.get("type") == "text" and "text" in content:
            return content | {"text": self._censor.feed(content["text"])}
        return content

    def _show(self, chunk: AIMessageChunk) -> AIMessageChunk:
        if chunk.text:
            self._first_word = self._first_word or time.time()
            self._shown.append(chunk.text)
        return chunk


def _to_chunk(piece: Any) -> AIMessageChunk:
    if isinstance(piece, str):
        return AIMessageChunk(content=piece)
    if isinstance(piece, AIMessageChunk):
        return piece.model_copy(update={"chunk_position": None})
    if isinstance(piece, AIMessage):
        return AIMessageChunk(**piece.model_dump(exclude={"type"}))
    raise AnswerError(f"The answer chain gave a {type(piece).__name__}, not a message or a string.")
