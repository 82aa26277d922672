"""Checkpointed threads and agents: what one turn leaves behind must not harm the next."""

import asyncio
import threading

import pytest
from chains import CALL, look_up, says
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from samples import CLEAR, URGENT, VAGUE, facts

from askfirst import GuardMiddleware, InputError, Wording

THREAD = {"configurable": {"thread_id": "t"}}
IMAGE = {"type": "image", "url": "rash.png"}
CALM = "We walked the dog and ate well. " * 600
UNUSABLE = {"long": CALM, "huge": "x" * 10**7, "digits": "7" * 9000, "image": [IMAGE], "blank": " "}


def agent_of(guard, model, *others, **options):
    middleware = [GuardMiddleware(guard), *others]
    return create_agent(
        model, [look_up], middleware=middleware, checkpointer=InMemorySaver(), **options
    )


def ask(agent, content, **config):
    return agent.invoke({"messages": [HumanMessage(content)]}, THREAD | config)


@pytest.mark.parametrize("kind", UNUSABLE)
def test_a_refused_message_costs_a_graph_no_later_turn(variant, kind):
    seen = []
    guard = variant(lambda messages: seen.extend(messages) or "Size.")
    graph = StateGraph(MessagesState)
    graph.add_node("guard", lambda state: {"messages": [guard.invoke(state)]})
    app = graph.add_edge(START, "guard").compile(checkpointer=InMemorySaver())
    with pytest.raises(InputError):
        ask(app, UNUSABLE[kind])
    assert ask(app, CLEAR)["messages"][-1].text == "Size."
    assert [message.content for message in seen] == [CLEAR]
    assert facts(ask(app, URGENT)["messages"][-1])["decision"] == "escalate"


def test_messages_that_are_too_long_only_together_cost_one_turn(guard):
    history = [CALM[:15_990], CLEAR]
    with pytest.raises(InputError, match="limit is 16,000"):
        guard.assess(history)
    assert guard.assess([*history, CLEAR]) == guard.assess(CLEAR)


@pytest.mark.parametrize(
    "value",
    [
        f"{URGENT}. {CALM}",
        f"{CALM}{URGENT}",
        HumanMessage([{"type": "text", "text": URGENT}, IMAGE]),
        ["hi"] * 4000 + [URGENT],
    ],
    ids=["start", "end", "image", "history"],
)
def test_an_unusable_message_is_still_read_for_red_flags(variant, log, value):
    reply = variant().invoke(value)
    assert reply.text.startswith(Wording().emergency)
    (turn,) = log.turns()
    assert (turn.decision, turn.status, turn.au_score) == ("escalate", "done", None)
    assert URGENT in turn.text


@pytest.mark.parametrize("kind", ["long", "image"])
def test_an_agent_replies_to_an_unusable_message_and_never_sees_it(variant, log, kind):
    agent, runs = agent_of(variant(), says("Size.")), RunCollectorCallbackHandler()
    refusal = ask(agent, UNUSABLE[kind])["messages"][-1]
    assert (facts(refusal)["decision"], facts(refusal)["reason"]) == ("abstain", "unusable")
    assert "911" in refusal.text
    assert ask(agent, CLEAR, callbacks=[runs])["messages"][-1].text == "Size."
    (step,) = (run for run in runs.traced_runs[0].child_runs if run.name == "model")
    assert step.child_runs[-1].inputs["prompts"] == [f"Human: {CLEAR}"]
    assert [turn.status for turn in log.turns()] == ["done", "done"]


def test_a_stopped_turn_leaves_no_old_structured_answer(variant):
    schema = {"title": "Advice", "type": "object", "properties": {"text": {"type": "string"}}}
    call = AIMessage("", tool_calls=[{"name": "Advice", "args": {"text": "Size."}, "id": "1"}])
    agent = agent_of(variant(), says(call), response_format=ToolStrategy(schema))
    assert ask(agent, CLEAR)["structured_response"] == {"text": "Size."}
    assert ask(agent, URGENT)["structured_response"] is None


def test_an_agents_cut_answer_is_marked(variant):
    cut = AIMessage("Take 2 tablets every", response_metadata={"stop_reason": "max_tokens"})
    assert ask(agent_of(variant(), says(cut)), CLEAR)["messages"][-1].text.endswith("incomplete.]")


def test_a_turn_resumed_after_an_error_ends_as_done(variant, log):
    agent = agent_of(variant(), says(1, "Size."))
    with pytest.raises(ValueError, match="validation error"):
        ask(agent, CLEAR)
    assert [turn.status for turn in log.turns()] == ["failed"]
    agent.invoke(None, THREAD)
    assert [(t.status, t.reply, t.error) for t in log.turns()] == [("done", "Size.", None)]


def test_a_pause_is_no_ending_and_a_fault_after_it_is(variant, log):
    agent = agent_of(variant(), says(CALL, 1), HumanInTheLoopMiddleware({"look_up": True}))
    ask(agent, CLEAR)
    assert [turn.status for turn in log.turns()] == ["unfinished"]
    with pytest.raises(ValueError, match="validation error"):
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert [turn.status for turn in log.turns()] == ["failed"]


def test_a_run_that_ends_between_steps_is_logged(variant, log):
    stream = agent_of(variant(), says("Size.")).stream({"messages": [CLEAR]}, THREAD)
    next(stream)
    stream.close()
    with pytest.raises(GraphRecursionError):
        ask(agent_of(variant(), says(CALL, "Size.")), CLEAR, recursion_limit=2)
    assert [turn.status for turn in log.turns()] == ["cancelled", "failed"]


async def test_a_turn_cancelled_at_the_gate_is_logged(variant, log):
    guard, entered, release = variant(), threading.Event(), threading.Event()
    embedding = guard.model.network.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda *_: entered.set() or (release.wait() and None)):
        run = agent_of(guard, says("Size.")).ainvoke({"messages": [CLEAR]}, THREAD)
        task = asyncio.create_task(run)
        await asyncio.to_thread(entered.wait)
        task.cancel()
        for _ in range(50):  # turns of the event loop, for the cancellation to reach the step
            await asyncio.sleep(0)
        release.set()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert [turn.status for turn in log.turns()] == ["cancelled"]


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_an_answer_chain_with_retries_is_retried(variant, log, asynchronous):
    outcomes = iter([0, 1])
    flaky = RunnableLambda(lambda _: str(1 / next(outcomes)))
    guard = variant(flaky.with_retry(wait_exponential_jitter=False))
    assert (await guard.ainvoke(CLEAR) if asynchronous else guard.invoke(CLEAR)).text == "1.0"
    assert facts(guard.invoke(VAGUE))["decision"] == "clarify"
    assert [turn.status for turn in log.turns()] == ["done", "done"]
