"""The guard as a LangChain runnable.

messages -> gate -+- red flags ----------> escalate
                  +- no health question -> redirect
                  +- AU score > tau -----> clarify
                  +- prediction set -+- large -> abstain
                                     +- small -> answer

`rule.py` makes that choice, and `judge.py` logs it before this file lets a word out.
"""

import asyncio
from collections.abc import AsyncIterator, Generator, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, Self, cast

from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.utils import ConfigurableFieldSpec

from askfirst.assembly import Parts, assemble
from askfirst.case import CONFIGURABLE
from askfirst.errors import UnusableError
from askfirst.examples import CORPUS
from askfirst.messages import ChatInput
from askfirst.reply import Reply
from askfirst.ruling import Assessment, Ruling
from askfirst.sets.calibrating import read_answered
from askfirst.settings import Settings
from askfirst.wording import Wording
from askfirst_db import AuditLog


class Guard(Runnable[ChatInput, AIMessage]):
    """Asks before it answers a vague question, says when it is unsure, and logs each decision."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path | None = None,
        *,
        answer: Any = None,
        audit: AuditLog | str | Path | Literal[False] | None = None,
        wording: Wording | str | Path | None = None,
        **settings: Any,
    ) -> Self:
        """Load a guard. `settings` are those of `Settings`; the environment gives the rest.

        `answer` is any runnable from messages to a message or a string, and by default the local
        model. `audit` is a log, its path or its URL, or False for none.
        """
        if model is not None:
            settings["model"] = str(model)
        if isinstance(audit, str | Path):
            settings["db"], audit = str(audit), None
        if isinstance(wording, str | Path):
            settings["wording"], wording = wording, None
        return cls(assemble(Settings.load(**settings), answer, audit, wording))

    def _reply(
        self,
        inputs: Iterator[ChatInput],
        config: RunnableConfig,
        whole: bool = False,
        **kwargs: Any,
    ) -> Iterator[AIMessageChunk]:
        with self._begin(next(inputs), config) as reply:
            yield reply.first()
            if reply.answer:
                if whole and not reply.streams_anyway:
                    pieces = iter([reply.answer.invoke(reply.messages, config, **kwargs)])
                else:
                    pieces = reply.answer.stream(reply.messages, config, **kwargs)
                for piece in pieces:
                    yield reply.relay(piece)
                    if reply.ended:
                        break
            yield reply.last()

    async def _areply(
        self,
        inputs: AsyncIterator[ChatInput],
        config: RunnableConfig,
        whole: bool = False,
        **kwargs: Any,
    ) -> AsyncIterator[AIMessageChunk]:
        begun = asyncio.ensure_future(asyncio.to_thread(self._begin, await anext(inputs), config))
        try:
            reply = await asyncio.shield(begun)
        except asyncio.CancelledError:
            async with await begun:  # the thread goes on and logs the turn, so it must be closed
                raise
        async with reply:
            yield reply.first()
            if reply.answer and whole and not reply.streams_anyway:
                yield reply.relay(await reply.answer.ainvoke(reply.messages, config, **kwargs))
            elif reply.answer:
                async for piece in reply.answer.astream(reply.messages, config, **kwargs):
                    yield reply.relay(piece)
                    if reply.ended:
                        break
            yield reply.last()

    def _begin(self, value: ChatInput, config: RunnableConfig) -> Reply:
        judge, settings = self.parts.judge, self.parts.settings
        rulings: list[Ruling] = []

        def gate(_value: Any) -> dict[str, Any]:
            try:
                case = judge.read(value, config, settings)
            except UnusableError as refusal:
                rulings.append(self._emergency(value, config, refusal))
                judge.recorder.record(rulings[0])
            else:
                rulings.append(judge.rule(case))
            return asdict(rulings[0].assessment)

        RunnableLambda(gate).invoke(value, config)
        return Reply(judge, rulings[0], self.parts.answer, rulings[0].case.originals)

    def _emergency(self, value: ChatInput, config: RunnableConfig, refusal: Exception) -> Ruling:
        ruling = self.parts.judge.salvage(value, config, self.parts.settings)
        if ruling.verdict.decision != "escalate":
            raise refusal
        return ruling

    def assess(self, input: ChatInput, config: RunnableConfig | None = None) -> Assessment:
        """The gate alone: nothing is generated or logged. `answer` means that it would pass."""
        judge, config = self.parts.judge, ensure_config(config)
        try:
            ruling = judge.examine(judge.read(input, config, self.parts.settings))
        except UnusableError as refusal:
            ruling = self._emergency(input, config, refusal)
        return replace(ruling.assessment, turn_id=None, conversation=None)

    def calibrate(self, *files: str | Path) -> None:
        """Calibrate the answering model's prediction sets, on `files` or the package's own."""
        self.parts = self.parts.calibrated(read_answered(files or [CORPUS / "sets"]))

    def stream(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Generator[AIMessageChunk, None, None]:
        reply: Any = self._reply
        chunks = self._transform_stream_with_config(iter([input]), reply, config, **kwargs)
        return cast("Generator[AIMessageChunk, None, None]", chunks)

    def astream(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        async def once() -> AsyncIterator[ChatInput]:
            yield input

        reply: Any = self._areply
        chunks = self._atransform_stream_with_config(once(), reply, config, **kwargs)
        return cast("AsyncIterator[AIMessageChunk]", chunks)

    def invoke(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return _join(list(self.stream(input, config, whole=True, **kwargs)))

    async def ainvoke(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return _join([chunk async for chunk in self.astream(input, config, whole=True, **kwargs)])

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        kinds = dict.fromkeys(CONFIGURABLE, float) | {"conversation_id": str, "best_guess": bool}
        return [ConfigurableFieldSpec(name, kind, is_shared=True) for name, kind in kinds.items()]


def _join(chunks: list[AIMessageChunk]) -> AIMessage:
    return cast("AIMessage", message_chunk_to_message(chunks[0] + chunks[1:]))
