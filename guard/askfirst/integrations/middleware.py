"""The guard as middleware for LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, merge_content

from askfirst.answer.endings import Ending, ending_of, reason_of, says_something
from askfirst.guard import Guard
from askfirst.integrations.runs import on_break
from askfirst.parallel import unbroken
from askfirst.recorder import Receipt


class GuardState(AgentState[Any]):
    askfirst: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]
    """The turn that the agent is answering. It is in the state so that it outlives an interrupt."""


class GuardMiddleware(AgentMiddleware[GuardState, Any]):
    """Decides once on each user turn, before the agent's first step.

    Takes a `Guard`, or the arguments of `Guard.from_pretrained`. An agent's answer depends on its
    tools, so no calibration describes it, and it gets no prediction set.
    """

    state_schema = GuardState

    def __init__(self, guard: Guard | None = None, **settings: Any) -> None:
        guard = guard or Guard.from_pretrained(answer=False, **settings)
        self._guard = replace(guard, answerer=None)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        update = self._begin(state)
        self._watch(update)
        return update

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        update = await unbroken(partial(self._begin, state), self._break_off)
        self._watch(update)
        return update

    def _begin(self, state: GuardState) -> dict[str, Any]:
        request = self._guard.read(state["messages"])
        script = self._guard.take_turn(request, raising=False)
        metadata = asdict(script.assessment)
        update: dict[str, Any] = {}
        if state.get("structured_response") is not None:
            update["structured_response"] = None  # the last turn's must not pass for this one's
        if script.cue is None:
            self._guard.recorder.close(script.receipt, script.words)
            reply = AIMessage(script.words, response_metadata={"askfirst": metadata})
            return update | {"messages": [reply], "askfirst": None, "jump_to": "end"}
        read = {message.id for message in script.cue.messages}
        update["askfirst"] = {
            "metadata": metadata,
            "preface": script.words,
            "language": script.language,
            "receipt": asdict(script.receipt),
            "unread": [message.id for message in state["messages"] if message.id not in read],
        }
        return update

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
            note = self._guard.wording.spoken_in(turn.get("language", "")).unfinished(ending)
            reply.content = merge_content(reply.content, f"\n\n{note}")
        self._guard.recorder.close(Receipt(**turn["receipt"]), reply.text)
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
        on_break(partial(self._break_off, state))

    def _break_off(self, state: Mapping[str, Any], error: BaseException) -> None:
        if turn := state.get("askfirst"):
            self._guard.recorder.close(Receipt(**turn["receipt"]), "", error)
