"""The guard as middleware for LangChain's `create_agent`."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict, replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, merge_content
from langchain_core.runnables import ensure_config
from langgraph.errors import GraphBubbleUp

from askfirst.assembly import NO_ANSWER
from askfirst.case import read_case
from askfirst.guard import Guard
from askfirst.reply import own_words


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
        ruling = self._judge.rule(read_case(state["messages"], ensure_config(), self._settings))
        text, metadata = own_words(ruling, self._judge.wording), asdict(ruling.assessment)
        if ruling.verdict.decision == "answer":
            turn = {"metadata": metadata, "preface": text, "timings": ruling.timings}
            return {"askfirst": turn | {"began": time.time() - ruling.timings["gate"]}}
        self._judge.recorder.finish(ruling, text)
        reply = AIMessage(text, response_metadata={"askfirst": metadata})
        return {"messages": [reply], "askfirst": None, "jump_to": "end"}

    def after_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        if not (turn := state.get("askfirst")):
            return None
        reply = state["messages"][-1].model_copy(deep=True)
        reply.response_metadata["askfirst"] = turn["metadata"]
        if turn["preface"]:
            reply.content = merge_content(turn["preface"], reply.content)
        self._close(turn, reply.text, None)
        return {"messages": [reply], "askfirst": None}

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    async def aafter_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        with self._logging_failure(request.state):
            return handler(request)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        with self._logging_failure(request.state):
            return await handler(request)

    wrap_tool_call = wrap_model_call
    awrap_tool_call = awrap_model_call

    @contextlib.contextmanager
    def _logging_failure(self, state: GuardState) -> Iterator[None]:
        try:
            yield
        except GraphBubbleUp:
            raise  # an interrupt pauses the turn, and does not end it
        except BaseException as error:
            if turn := state.get("askfirst"):
                self._close(turn, "", error)
            raise

    def _close(self, turn: dict[str, Any], reply: str, error: BaseException | None) -> None:
        timings = turn["timings"] | {"total": time.time() - turn["began"]}
        self._judge.recorder.close(turn["metadata"]["turn_id"], reply, timings, error)
