"""A small local gate in front of a server."""

import json
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from models import SMALL
from openai_server import OpenAIServer
from samples import CLEAR, VAGUE, YES_NO, facts

from askfirst import AnswerError, Guard, ProfileError, Wording
from askfirst.backends.choice import remote_answerer
from askfirst.backends.remote import RemoteAnswerer, from_top_tokens
from askfirst_db import AuditLog

KEY = "sk-not-for-the-log"


@pytest.fixture(scope="module")
def shared_server():
    server = OpenAIServer()
    yield server
    server.shutdown()


@pytest.fixture
def server(shared_server):
    shared_server.reset()
    return shared_server


def connect(server, log, **settings):
    remote = {"answer_url": server.url, "answer_model": "big"}
    return Guard.from_pretrained(SMALL, audit=log, **remote, **settings)


@pytest.fixture(scope="module")
def connected(shared_server):
    return connect(shared_server, False, answer_key=KEY)


@pytest.fixture
def remote(server, connected, variant, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    return variant(base=replace(connected, answerer=remote_answerer(None, connected.settings)))


@pytest.fixture
def questions(tmp_path):
    rows = [
        {"text": f"Is germ {n} a {kind}?", "answer": answer}
        for n in range(12)
        for kind, answer in (("virus", "no"), ("microbe", "yes"))
    ]
    (path := tmp_path / "questions.json").write_text(json.dumps(rows))
    return path


def test_until_calibrated_the_gate_works_and_there_is_no_set(
    server, log, guard, caplog, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-host")
    remote = connect(server, log)
    assert "askfirst calibrate" in caplog.text
    assert remote.model.depth <= guard.model.depth
    assert remote.assess(VAGUE).au_score == pytest.approx(guard.assess(VAGUE).au_score, abs=1e-4)
    remote.invoke(VAGUE)
    assert server.requests == []
    reply = remote.invoke(YES_NO)
    assert (reply.text, facts(reply)["prediction_set"]) == ("Antibiotics kill bacteria.", None)
    assert facts(reply)["reason"] == "uncalibrated"
    assert server.requests[0]["key"] == "Bearer none"


@pytest.mark.parametrize("logprobs", [True, False])
async def test_a_calibrated_server_gets_sets_of_its_own(server, remote, questions, logprobs, log):
    server.logprobs = logprobs
    remote.calibrate(questions)
    server.words = ["They only kill bacteria. ", "Yes, ", "take some."]
    events = [event async for event in remote.astream_events(YES_NO)]
    reply = events[-1]["data"]["output"]
    assert facts(reply)["prediction_set"] == ["no"]
    assert reply.text == f"No.\n\nThey only kill bacteria.\n\n{Wording().wavered}"
    assert "careful doctor" not in str(events)
    assert server.streams[-1]["messages"][-1] == {"role": "user", "content": YES_NO}
    assert '"No."' in server.streams[-1]["messages"][0]["content"]

    server.logprobs = not logprobs
    for guard in [connect(server, log), *[remote] * logprobs]:
        with pytest.raises(ProfileError, match="calibrate"):
            guard.invoke(YES_NO)


@pytest.mark.parametrize(
    ("refused", "thinks", "sent"),
    [
        ((), 0, {"max_tokens", "logprobs"}),
        (("max_tokens",), 0, {"max_completion_tokens", "logprobs"}),
        (("logprobs",), 0, {"max_tokens", "temperature"}),
        (("max_tokens", "temperature", "logprobs"), 100, set()),
        ((), 100, {"logprobs"}),
    ],
)
def test_a_server_is_sent_only_what_it_honours(server, remote, questions, refused, thinks, sent):
    server.refused, server.thinks = set(refused), thinks
    remote.calibrate(questions)
    assert facts(remote.invoke(YES_NO))["prediction_set"] == ["no"]
    options = {"max_tokens", "max_completion_tokens", "temperature", "logprobs"}
    assert options & set(server.requests[-2]) == sent


def test_a_calibration_no_better_than_chance_is_refused(server, remote, questions, log):
    server.says = "Hmm"
    with pytest.raises(ProfileError, match=r"big is right on 33% .* chance would give 33%"):
        remote.calibrate(questions)
    assert facts(connect(server, log).invoke(YES_NO))["reason"] == "uncalibrated"


def test_a_calibrated_chains_other_blocks_pass(remote, questions):
    image = {"type": "image", "url": "leaflet.png"}
    cited = {"type": "text", "text": "They kill bacteria.", "annotations": [{"type": "citation"}]}
    remote.calibrate(questions)
    chain = RunnableLambda(lambda _: AIMessage([image, cited, {"type": "text", "citations": [{}]}]))
    (speaking := RemoteAnswerer(remote.answerer.chain, "big")).chain = chain
    reply = replace(remote, answerer=speaking).invoke(YES_NO)
    assert reply.text == "No.\n\nThey kill bacteria."
    assert image in reply.content
    assert "citation" in str(reply.content)


def test_a_calibration_is_kept_for_that_model_only(server, remote, questions, log):
    remote.calibrate(questions)
    assert facts(connect(server, log).invoke(YES_NO))["prediction_set"] == ["no"]
    assert set(remote.profile.manifest.calibrations) == {"(local, 8bit)", "big"}


def test_a_label_outside_the_top_tokens_gets_the_most_it_could_have_had():
    listed = [("A", 0.5), (" A", 0.2), ("B", 0.25), ("The", 0.04)]
    assert from_top_tokens(listed, "ABC") == pytest.approx([0.7, 0.25, 0.01])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(429, "HTTP 429"), (500, "HTTP 500"), ("cut", "cut short")],
)
def test_a_servers_fault_is_a_clear_error_and_a_failed_turn(
    server, remote, log: AuditLog, fault, cause
):
    server.fault = fault
    with pytest.raises(AnswerError, match=cause):
        remote.invoke(CLEAR)
    server.fault = None
    remote.invoke(CLEAR)
    assert [turn.status for turn in log.turns()] == ["failed", "done"]
    assert KEY in server.requests[0]["key"]
    assert KEY not in str(list(log.turns()))


def test_a_server_that_never_replies_times_out(server, log):
    server.fault = "timeout"
    with pytest.raises(AnswerError, match="timed out"):
        connect(server, log, answer_timeout=0.1).invoke(CLEAR)


def test_a_cut_answer_is_marked_even_behind_a_parser(server, remote, variant):
    server.words, server.finish = ["Take 2 tablets every"], "content_filter"
    assert remote.invoke(CLEAR).text == f"Take 2 tablets every\n\n{Wording().filtered}"
    parsed = variant(remote.answerer.chain | StrOutputParser())
    assert "".join(chunk.text for chunk in parsed.stream(CLEAR)).endswith(Wording().filtered)
