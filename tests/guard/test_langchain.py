import pytest
from chains import CALL, look_up, says
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from models import SMALL
from samples import CLEAR, URGENT, VAGUE, YES_NO, facts

from askfirst import Guard, GuardMiddleware, LocalChatModel

GUESS = {"configurable": {"best_guess": True}}


@pytest.mark.parametrize("text", [VAGUE, URGENT, "thanks", YES_NO])
async def test_chunks_add_up_to_the_reply_with_the_metadata_once(variant, text):
    guard = variant()
    whole = guard.invoke(text, GUESS)
    assert type(whole) is AIMessage
    assert (await guard.abatch([text], GUESS))[0].text == whole.text
    for chunks in (list(guard.stream(text, GUESS)), [c async for c in guard.astream(text, GUESS)]):
        assert "".join(chunk.text for chunk in chunks) == whole.text
        assert sum("askfirst" in chunk.response_metadata for chunk in chunks) == 1


def test_a_chain_traces_the_gate_and_passes_config_on(variant):
    runs, seen = RunCollectorCallbackHandler(), {}

    def answer(_messages, config):
        seen.update(config)
        return "Fine."

    chain = ChatPromptTemplate([("user", "{q}")]) | variant(answer) | StrOutputParser()
    config = {"callbacks": [runs], "tags": ["ward"], "configurable": {"mine": 1}}
    assert chain.invoke({"q": CLEAR}, config) == "Fine."
    assert "ward" in runs.traced_runs[0].child_runs[1].child_runs[1].tags
    assert seen["configurable"]["mine"] == 1
    assert [run.name for run in runs.traced_runs[0].child_runs[1].child_runs] == ["gate", "answer"]


async def test_events_hold_the_answer_and_no_working_text(variant):
    events = [event async for event in variant().astream_events(YES_NO, GUESS)]
    streamed = [e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream"]
    assert len(streamed) > 3
    assert events[-1]["data"]["output"].text.startswith("".join(streamed))
    assert "careful doctor" not in str(events)


def test_retries_and_fallbacks(variant, log):
    outcomes = iter([0, 1])
    flaky = variant(lambda _: str(1 / next(outcomes)))
    assert flaky.with_retry(wait_exponential_jitter=False).invoke(CLEAR).text == "1.0"
    assert [turn.status for turn in log.turns()] == ["failed", "done"]
    spare = RunnableLambda(lambda _: AIMessage("Spare."))
    broken = variant(lambda _: 1 / 0).with_fallbacks(
        [spare], exceptions_to_handle=(ZeroDivisionError,)
    )
    assert broken.invoke(CLEAR).text == "Spare."


def test_system_messages_and_tool_calls_pass_unchanged(variant):
    seen = []
    guard = variant(lambda messages: seen.append(messages) or CALL)
    messages = [SystemMessage(f"Context: {URGENT}"), HumanMessage(CLEAR)]
    reply = guard.invoke(messages)
    assert reply.tool_calls == CALL.tool_calls
    assert facts(reply)["au_score"] == guard.assess(CLEAR).au_score
    step = [reply, ToolMessage("A germ.", tool_call_id="1")]
    assert facts(guard.invoke(messages + step))["reason"] == "tool_step"
    assert seen == [messages, messages + step]
    assert facts(guard.invoke([HumanMessage(VAGUE), *step]))["decision"] == "clarify"


def test_options_for_one_call(variant, log):
    guard = variant()
    guard.invoke(YES_NO, {"configurable": {"threshold": 1, "alpha": 0.4, "conversation_id": "c"}})
    (turn,) = log.turns()
    assert (turn.threshold, turn.alpha, turn.conversation) == (1, 0.4, "c")


def test_small_talk_can_be_let_through(variant):
    assert variant(lambda _: "Hey!", redirect_small_talk=False).invoke("hi").text == "Hey!"


def test_a_graph_remembers_and_streams_each_reply_once(variant, log):
    guard = variant(says("They differ in size."))
    graph = StateGraph(MessagesState)
    graph.add_node("guard", lambda state: {"messages": [guard.invoke(state)]})
    app = graph.add_edge(START, "guard").compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    for text in ("hi", CLEAR):
        chunks = [c for c, _ in app.stream({"messages": [text]}, config, stream_mode="messages")]
        assert "".join(c.text for c in chunks) == app.get_state(config).values["messages"][-1].text
    assert len(chunks) > 3
    assert [turn.conversation for turn in log.turns()] == ["t", "t"]


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_an_agent_is_guarded_once_a_turn(variant, log, asynchronous):
    agent = create_agent(says(CALL, "Size."), [look_up], middleware=[GuardMiddleware(variant())])

    async def ask(text):
        state = {"messages": [text]}
        return (await agent.ainvoke(state) if asynchronous else agent.invoke(state))["messages"]

    assert [message.type for message in await ask(VAGUE)] == ["human", "ai"]
    messages = await ask(CLEAR)
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert facts(messages[-1])["prediction_set"] is None
    assert [(t.decision, t.status) for t in log.turns()] == [
        ("clarify", "done"),
        ("answer", "done"),
    ]
    assert log.get(facts(messages[-1])["turn_id"]).reply == "Size."


def test_an_agents_failure_is_logged(variant, log):
    agent = create_agent(says(1), [], middleware=[GuardMiddleware(variant())])
    with pytest.raises(ValueError, match="validation error"):
        agent.invoke({"messages": [CLEAR]})
    assert [turn.status for turn in log.turns()] == ["failed"]


def test_a_retrieval_chain_shares_the_model_and_keeps_the_set(monkeypatch):
    searched, runs = [], RunCollectorCallbackHandler()

    def retrieve(messages):
        searched.append(messages[-1].text)
        return [SystemMessage("Leaflet 7"), *messages]

    monkeypatch.setattr("askfirst.backends.chat_model.LocalModel.load", None)  # a second copy
    chain = retrieve | LocalChatModel(max_tokens=3) | StrOutputParser()
    guard = Guard.from_pretrained(
        SMALL, answer=chain, audit=False, max_set_size=3, alpha=0.01, threshold=1
    )
    reply = guard.invoke(YES_NO, {"callbacks": [runs]})
    assert (facts(reply)["reason"], searched) == ("small_set", [YES_NO])
    assert reply.text.lower().startswith(facts(reply)["prediction_set"][0])
    assert "Leaflet 7" in str(runs.traced_runs[0].child_runs[-1].child_runs[1].inputs)
