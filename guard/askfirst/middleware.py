"""The guard as middleware for LangChain's `create_agent`."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, merge_content
from langchain_core.runnables import ensure_config

from askfirst.assembly import NO_ANSWER
from askfirst.endings import Ending, ending_of, reason_of, says_something
from askfirst.errors import UnusableError
from askfirst.guard import Guard
from askfirst.reply import own_words
from askfirst.runs import on_break


class GuardState(AgentState[Any]):
    askfirst: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]
    """The turn that the agent is answering. It is in the state so that it outlives an interrupt."""


class GuardMiddleware(AgentMiddleware[GuardState, Any]):
    """Rules once on each user turn, before the agent's first step.

    Takes a `Guard`, or the arguments of `Guard.from_pretrained`. An agent's answer depends on its
    tools, so no calibration describes it, and it gets no prediction set.
    """

    state_schema = GuardState

    def __init__(self, guard: Guard | None = None, **settings: Any) -> None:
        parts = (guard or Guard.from_pretrained(answer=NO_ANSWER, **settings)).parts
        self._settings = parts.settings
        recorder = replace(parts.judge.recorder, answer_model="(agent)")
        self._judge = replace(parts.judge, predictor=None, recorder=recorder)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        update = self._begin(state)
        self._watch(update)
        return update

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        begun = asyncio.ensure_future(asyncio.to_thread(self._begin, state))
        try:
            update = await asyncio.shield(begun)
        except asyncio.CancelledError as error:
            if turn := (await begun)["askfirst"]:  # the thread goes on, and logs the turn
                self._close(turn, "", error)
            raise
        self._watch(update)
        return update

    def _begin(self, state: GuardState) -> dict[str, Any]:
        judge, call = self._judge, (state["messages"], ensure_config(), self._settings)
        try:
            ruling = judge.rule(judge.read(*call))
        except UnusableError:
            ruling = judge.salvage(*call)
            judge.recorder.record(ruling)
        text, metadata = own_words(ruling, judge.wording), asdict(ruling.assessment)
        # The last turn's structured answer must not pass for this one's.
        update: dict[str, Any] = {}
        if state.get("structured_response") is not None:
            update["structured_response"] = None
        if ruling.verdict.decision != "answer":
            judge.recorder.finish(ruling, text)
            reply = AIMessage(text, response_metadata={"askfirst": metadata})
            return update | {"messages": [reply], "askfirst": None, "jump_to": "end"}
        read = {message.id for message in ruling.case.originals}
        turn = {
            "metadata": metadata,
            "preface": text,
            "timings": ruling.timings,
            "began": time.time() - ruling.timings["gate"],
            "unread": [message.id for message in state["messages"] if message.id not in read],
        }
        return update | {"askfirst": turn}

    def after_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        if not (turn := state.get("askfirst")):
            return None
        reply = state["messages"][-1].model_copy(deep=True)
        ending: Ending = "complete"
        if isinstance(reply, AIMessage):
            ending = ending_of(reason_of(reply.response_metadata), says_something(reply))
        reply.response_metadata |= {"askfirst": turn["metadata"], "askfirst_ending": ending}
        if turn["preface"]:
            reply.content = merge_content(turn["preface"], reply.content)
        if ending != "complete":
            note = self._judge.wording.unfinished(ending)
            reply.content = merge_content(reply.content, f"\n\n{note}")
        self._close(turn, reply.text, None)
        return {"messages": [reply], "askfirst": None}

    async def aafter_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self._watch(request.state)
        unread = set((request.state.get("askfirst") or {}).get("unread", ()))
        return handler(
            request.override(messages=[m for m in request.messages if m.id not in unread])
        )

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await self.wrap_model_call(request, handler)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self._watch(request.state)
        return handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await self.wrap_tool_call(request, handler)

    def _watch(self, state: Mapping[str, Any]) -> None:
        """At every step, since a run that resumes is a new one."""
        if turn := state.get("askfirst"):
            on_break(lambda error: self._close(turn, "", error))

    def _close(self, turn: dict[str, Any], reply: str, error: BaseException | None) -> None:
        timings = turn["timings"] | {"total": time.time() - turn["began"]}
        self._judge.recorder.close(turn["metadata"]["turn_id"], reply, timings, error)
