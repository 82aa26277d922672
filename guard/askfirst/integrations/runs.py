"""Hears of an agent's run that fails or is cancelled, wherever in its graph that happens.

Middleware has no hook for that: a reader who leaves a stream stops the run between two steps.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import ensure_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp


class _Runs(BaseCallbackHandler):
    """LangChain gives it to every run in the process. It keeps nothing but ids."""

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_retriever = ignore_agent = True

    def __init__(self) -> None:
        self.graphs: dict[UUID | None, UUID] = {}
        """For each run under way inside a graph, that graph's run."""
        self.listeners: dict[UUID, Callable[[BaseException], None]] = {}

    def on_chain_start(
        self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        is_step = any(tag.startswith("graph:step:") for tag in details.get("tags") or ())
        if graph := parent_run_id if is_step else self.graphs.get(parent_run_id):
            self.graphs[run_id] = graph

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self.graphs.pop(run_id, None)
        self.listeners.pop(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        listener = self.listeners.get(run_id)
        self.on_chain_end(run_id=run_id)
        if listener and not isinstance(error, GraphBubbleUp):  # an interrupt only pauses a run
            listener(error)


_RUNS = _Runs()
register_configure_hook(ContextVar("askfirst_runs", default=_RUNS), inheritable=True)


def on_break(listener: Callable[[BaseException], None]) -> None:
    """From inside a graph's step: call `listener` if the graph's run ends in an exception."""
    step = getattr(ensure_config().get("callbacks"), "parent_run_id", None)
    if graph := _RUNS.graphs.get(step):
        _RUNS.listeners[graph] = listener
