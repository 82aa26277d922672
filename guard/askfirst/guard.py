"""The guard: one turn from messages to a reply, as a LangChain runnable."""

import time
from collections.abc import AsyncIterator, Generator
from contextlib import aclosing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, cast

from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.utils import ConfigurableFieldSpec

from askfirst import assembly
from askfirst.answer.reply import Reply
from askfirst.answer.script import Script, write_script
from askfirst.backends.answerer import Answerer
from askfirst.backends.engine.model import LocalModel
from askfirst.conversation.messages import ChatInput
from askfirst.conversation.request import CONFIGURABLE, Request, read_request
from askfirst.conversation.wording import Wording
from askfirst.decision.assessment import Assessment
from askfirst.decision.rule import PASSES, UNUSABLE, Policy, conclude, decide
from askfirst.errors import InputError
from askfirst.gate.gate import Gate
from askfirst.parallel import unbroken
from askfirst.profiles.profile import Profile
from askfirst.sets.predictor import Predictor
from askfirst.settings import Settings
from askfirst_db import AuditLog


@dataclass(eq=False, repr=False)
class Guard(Runnable[ChatInput, AIMessage]):
    """Asks before it answers a vague question, says when it is unsure, and logs each decision."""

    settings: Settings
    wording: Wording
    log: AuditLog | None
    model: LocalModel
    profile: Profile
    answerer: Answerer | None
    """None where the guard is a gate alone, in front of an agent."""

    def take_turn(self, request: Request, *, raising: bool = True) -> Script:
        """If a stage fails, so does the turn. No word is written before the log has it."""
        policy = Policy.of(request.settings)

        with self.recorder.failures(request):
            evidence = self.gate.read(request)
        gated = time.time()

        prediction = None
        if self.sets and decide(evidence, policy) == PASSES and not request.is_tool_step:
            with self.recorder.failures(request, evidence):
                prediction = self.sets.predict(evidence.thread, request.settings)

        decision = conclude(evidence, policy, prediction, request.is_tool_step)
        if raising and request.refusal and decision == UNUSABLE:
            raise request.refusal

        receipt = self.recorder.record(request, evidence, prediction, decision, gated)
        return write_script(request, evidence, prediction, decision, receipt, self.wording)

    def read(self, input: ChatInput, config: RunnableConfig | None = None) -> Request:
        room = self.gate.reader.room
        return read_request(input, ensure_config(config), self.settings, self.wording, room)

    def assess(self, input: ChatInput, config: RunnableConfig | None = None) -> Assessment:
        """The gate alone: nothing is generated or logged. `answer` means that it would pass."""
        request = self.read(input, config)
        evidence = self.gate.read(request)
        decision = decide(evidence, Policy.of(request.settings))
        if request.refusal and decision == UNUSABLE:
            raise request.refusal
        return Assessment.of(evidence, None, decision)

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

        `answer` is any runnable from messages to a message or a string, by default the local
        model, or False for a gate alone. `audit` is a log, its path or its URL, or False for none.
        """
        if model is not None:
            settings["model"] = str(model)
        if isinstance(audit, str | Path):
            settings["db"], audit = str(audit), None
        if isinstance(wording, str | Path):
            settings["wording"], wording = wording, None
        return cls(*assembly.assemble(Settings.load(**settings), answer, audit, wording))

    def __post_init__(self) -> None:
        self.gate = Gate(self.model, self.profile, self.wording.languages)
        self.sets = Predictor(self.answerer, self.profile) if self.answerer else None
        self.recorder = assembly.open_recorder(self.log, self.model, self.profile, self.answerer)

    def calibrate(self, *files: str | Path) -> None:
        """Calibrate the answering model's prediction sets, on `files` or the package's own."""
        from askfirst.training.sets import read_answered, recalibrate

        if self.answerer is None:
            raise InputError("A gate alone has no answering model to calibrate.")
        self.profile = recalibrate(self.profile, self.answerer, read_answered(files), self.settings)
        self.__post_init__()

    # What follows makes it a runnable.

    def invoke(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return _join(list(self.stream(input, config, whole=True, **kwargs)))

    async def ainvoke(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return _join([chunk async for chunk in self.astream(input, config, whole=True, **kwargs)])

    def stream(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Generator[AIMessageChunk, None, None]:
        def speak(_: Any, config: RunnableConfig, whole: bool = False, **kwargs: Any) -> Any:
            yield from self._begin(input, config).speak(config, whole, **kwargs)

        run: Any = self._transform_stream_with_config
        return cast(
            "Generator[AIMessageChunk, None, None]", run(iter([input]), speak, config, **kwargs)
        )

    def astream(
        self, input: ChatInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        async def once() -> AsyncIterator[ChatInput]:
            yield input

        async def speak(_: Any, config: RunnableConfig, whole: bool = False, **kwargs: Any) -> Any:
            reply = await unbroken(partial(self._begin, input, config), Reply.close)
            async with aclosing(reply.aspeak(config, whole, **kwargs)) as chunks:
                async for chunk in chunks:
                    yield chunk

        run: Any = self._atransform_stream_with_config
        return cast("AsyncIterator[AIMessageChunk]", run(once(), speak, config, **kwargs))

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        kinds = dict.fromkeys(CONFIGURABLE, float) | {"conversation_id": str, "best_guess": bool}
        return [ConfigurableFieldSpec(name, kind, is_shared=True) for name, kind in kinds.items()]

    def _begin(self, input: ChatInput, config: RunnableConfig) -> Reply:
        """Take the turn as a step that traces show, with its assessment as the output."""
        scripts: list[Script] = []

        def gate(_input: Any) -> dict[str, Any]:
            scripts.append(self.take_turn(self.read(input, config)))
            return asdict(scripts[0].assessment)

        RunnableLambda(gate).invoke(input, config)
        return Reply(scripts[0], self.answerer, self.wording, self.recorder)


def _join(chunks: list[AIMessageChunk]) -> AIMessage:
    return cast("AIMessage", message_chunk_to_message(chunks[0] + chunks[1:]))
