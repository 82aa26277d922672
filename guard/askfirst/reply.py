"""One reply on its way out: its chunks, and the record of how it ended."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable

from askfirst.chat_model import LocalChatModel
from askfirst.dialogue import kind_of
from askfirst.endings import LastReason, ending_of, reason_of, says_something
from askfirst.errors import AnswerError
from askfirst.judge import Judge
from askfirst.messages import role_of
from askfirst.ruling import Ruling
from askfirst.sets import agreement
from askfirst.wording import Wording


def own_words(ruling: Ruling, wording: Wording) -> str:
    """The whole reply where the guard does not answer; else what must stand before the answer."""
    settings = ruling.case.settings
    match ruling.verdict.decision:
        case "escalate":
            return wording.escalation(settings.emergency_number, settings.crisis_number)
        case "redirect":
            return wording.redirection(ruling.finding.thread[-1].text)
        case "clarify":
            return wording.clarification(ruling.finding.missing)
        case "abstain" if ruling.verdict.reason == "unusable":
            return wording.unusable.replace("{number}", settings.emergency_number)
        case "abstain":
            # Only the user's own options are named. Any other label has failed its check.
            given = ruling.prediction and ruling.prediction.form == "options"
            doubts = ruling.prediction.torn_between if ruling.prediction and given else ()
            return wording.abstention(ruling.verdict.reason, doubts)
        case "answer":
            return f"{wording.guess}\n\n" if ruling.verdict.reason == "override" else ""


class Reply:
    """A context manager: however it is left, the log learns what the user was shown."""

    def __init__(
        self,
        judge: Judge,
        ruling: Ruling,
        answer: Runnable[Any, Any],
        messages: Sequence[BaseMessage],
    ) -> None:
        self._judge, self._ruling = judge, ruling
        self._shown: list[str] = []
        self._metadata: dict[str, Any] = {}
        self._heard = LastReason()
        self._said_something = False
        # LangChain retries no stream. A bare model has no retries around it.
        self.streams_anyway = isinstance(answer, BaseChatModel)
        self._first = own_words(ruling, judge.wording)
        self._censor = agreement.Censor(None)
        self.answer = answer if ruling.verdict.decision == "answer" else None
        self.messages = list(messages)
        if self.answer:
            self._steer(answer)
            self.answer = self.answer.with_config(callbacks=[self._heard])

    @property
    def ended(self) -> bool:
        """Whether the answer began to contradict its label, so that no more of it is wanted."""
        return self._censor.ended

    def first(self) -> AIMessageChunk:
        metadata = {"askfirst": asdict(self._ruling.assessment)}
        own_id = self._ruling.case.turn_id if self._first else None
        return self._show(
            AIMessageChunk(content=self._first, response_metadata=metadata, id=own_id)
        )

    def relay(self, piece: Any) -> AIMessageChunk:
        """The chunk to send for a piece of the answer chain's output."""
        if isinstance(piece, str):
            chunk = AIMessageChunk(content=piece)
        elif isinstance(piece, AIMessageChunk):
            chunk = piece.model_copy(update={"chunk_position": None})
        elif isinstance(piece, AIMessage):
            chunk = AIMessageChunk(**piece.model_dump(exclude={"type"}))
        else:
            kind = type(piece).__name__
            raise AnswerError(f"The answer chain gave a {kind}, not a message or a string.")
        self._metadata |= {k: v for k, v in chunk.response_metadata.items() if v is not None}
        self._said_something |= says_something(chunk)
        if self._first:
            chunk.id = None
        if self._ruling.prediction:
            chunk.content = self._censored(chunk.content)
        return self._show(chunk)

    def last(self) -> AIMessageChunk:
        wording, metadata = self._judge.wording, self._metadata
        reason = reason_of(metadata) or self._heard.reason
        if metadata.get("model_provider") == "openai" and not (reason or self.ended):
            raise AnswerError("The answer server's stream was cut short.")
        rest = self._censor.feed("", last=True)
        ending = ending_of(reason, self._said_something or not self.answer)
        ending = "wavered" if self.ended else ending
        notes = [] if ending == "complete" else [wording.unfinished(ending)]
        if count := metadata.get("omitted_messages"):
            notes.append(wording.forgotten.replace("{count}", str(count)))
        text = "\n\n".join([rest, *notes])
        return self._show(
            AIMessageChunk(
                content=text, response_metadata={"askfirst_ending": ending}, chunk_position="last"
            )
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._judge.recorder.finish(self._ruling, "".join(self._shown), error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await asyncio.shield(asyncio.to_thread(self.__exit__, kind, error, trace))

    def _censored(self, content: Any) -> Any:
        """Only text is held back. Citations, images and other blocks pass as they are."""
        if isinstance(content, str):
            return self._censor.feed(content)
        if isinstance(content, list):
            return [self._censored(block) for block in content]
        is_text = content.get("type") == "text" and "text" in content
        return content | {"text": self._censor.feed(content["text"])} if is_text else content

    def _show(self, chunk: AIMessageChunk) -> AIMessageChunk:
        if chunk.text:
            self._ruling.mark("first_word")
            self._shown.append(chunk.text)
        return chunk

    def _steer(self, answer: Runnable[Any, Any]) -> None:
        """Make the answer open with the label in its set, and keep to it."""
        ruling, opening, pattern = self._ruling, "", None
        if not ruling.case.tool_step:
            # The chain should answer the question, and not a request to guess that followed it.
            end = ruling.finding.thread[-1].end
            self.messages[end:] = [m for m in self.messages[end:] if role_of(m) == "system"]
        if prediction := ruling.prediction:
            opening = agreement.opening(prediction.form, prediction.best)
            pattern = agreement.contradiction(prediction.form, prediction.best)
        if isinstance(answer, LocalChatModel):
            self._forget_abstentions()
            preface, self._first = self._first, ""
            scope = ruling.case.scope
            self.answer = answer.bind(preface=preface, opening=opening, conversation=scope)
            self._censor = agreement.Censor(pattern, trusted=len(preface + opening))
            return
        if opening:
            self._first += f"{opening}\n\n"
            self.messages.append(HumanMessage(agreement.EXPLAIN.format(label=opening)))
            self._censor = agreement.Censor(pattern)
        if self._first:
            # LangGraph would stream the chain's tokens without the words that stand before them.
            self.answer = answer.with_config(tags=["nostream"])

    def _forget_abstentions(self) -> None:
        """A small model that sees the guard abstain on this subject says the same again."""
        start, wording = self._ruling.finding.thread[0].position, self._judge.wording
        self.messages[start:] = [
            message
            for message in self.messages[start:]
            if role_of(message) != "assistant" or kind_of(message.text, wording) != "abstain"
        ]
