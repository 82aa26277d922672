"""The chat, in a real browser against the real command."""

import signal
import time

import httpx
import pytest
from models import SMALL
from openai_server import OpenAIServer
from playwright.sync_api import expect
from samples import CLEAR, RASH, RASH_DETAIL, URGENT, VAGUE

from askfirst_db import AuditLog, Filter
from askfirst_ui.bench.client import ChatClient

COMMAND = ("-c", "from askfirst_ui.cli import main; main()", "chat")
STORY = "Explain in great detail how the heart, the lungs and the kidneys work."


@pytest.fixture(scope="module")
def log_path(tmp_path_factory):
    return tmp_path_factory.mktemp("chat") / "audit.sqlite3"


@pytest.fixture(scope="module")
def chat(running, log_path):
    # With the model on disk, nothing may need the network.
    environment = {"ASKFIRST_MODEL": SMALL, "ASKFIRST_DB": str(log_path), "HF_HUB_OFFLINE": "1"}
    with running(*COMMAND, **environment) as server:
        yield server


@pytest.fixture
def logged(chat, log_path):
    """The turns that this test has added, once they have all ended."""
    with AuditLog(log_path) as log:
        before = len(list(log.turns()))

        def read():
            for _ in range(300):
                turns = list(log.turns(Filter()))[before:]
                if all(turn.status != "unfinished" for turn in turns):
                    break
                time.sleep(0.1)
            return turns

        yield read


def send(page, text):
    page.locator("#message textarea").fill(text)
    page.locator("#message .submit-button").click()


def verdicts(page):
    return page.locator(".verdict summary b")


def begin_answer(page, count):
    """The small model is rarely sure of anything, so its answer may need asking for."""
    expect(verdicts(page)).to_have_count(count)
    if verdicts(page).last.inner_text() == "Not sure":
        page.get_by_role("button", name="Show the best guess").click()
        expect(verdicts(page).last).to_have_text("Best guess")


def test_the_case_study(page, chat, logged):
    page.goto(chat.url)
    expect(page.get_by_text("not medical advice")).to_be_visible()
    page.get_by_text(RASH).click()
    expect(verdicts(page)).to_have_text(["Needs more detail"])
    page.locator(".verdict summary").click()
    expect(page.get_by_text("above 0.50")).to_be_visible()
    send(page, RASH_DETAIL)
    begin_answer(page, 2)
    expect(page.get_by_role("button", name="Retry")).to_be_visible(timeout=60_000)
    page.get_by_label("Like", exact=True).last.click()

    first, second, *_ = turns = logged()
    assert first.au_score > 0.5 >= second.au_score
    assert (turns[-1].decision, turns[-1].status) == ("answer", "done")
    assert len({turn.conversation for turn in turns}) == 1
    expect(page.locator("#chat")).to_contain_text(turns[-1].reply.split()[-1])
    for _ in range(50):
        if logged()[-1].helpful:
            break
        time.sleep(0.1)
    assert logged()[-1].helpful


def test_retry_new_chat_and_going_on_fit_a_phone(page, chat, logged):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(chat.url)
    send(page, URGENT)
    expect(page.get_by_role("button", name="Continue anyway")).to_be_visible()
    page.wait_for_timeout(1000)  # for any scrolling to end
    expect(page.get_by_text("Please get help now")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Continue anyway").click()
    expect(verdicts(page)).to_have_count(2)
    page.get_by_role("button", name="New chat").click(timeout=60_000)
    expect(verdicts(page)).to_have_count(0)
    send(page, VAGUE)
    page.get_by_role("button", name="Retry").click()
    while len(logged()) < 4:
        page.wait_for_timeout(100)
    expect(verdicts(page)).to_have_text(["Needs more detail"])
    assert [turn.text for turn in logged()] == [URGENT, URGENT, VAGUE, VAGUE]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize("how", ["stop", "close"])
def test_stopping_or_closing_the_tab_cancels_the_answer(page, chat, logged, how):
    page.goto(chat.url)
    send(page, STORY)
    begin_answer(page, 1)
    page.locator("#message .stop-button").click() if how == "stop" else page.close()
    assert logged()[-1].status == "cancelled"


def test_markup_stays_text_and_browsers_stay_apart(page, chat, browser):
    typed = '**hi** ![x](http://127.0.0.1:9/a.png) <img src="http://127.0.0.1:9/b.png"> $x$'
    page.goto(chat.url)
    send(page, typed)
    expect(verdicts(page)).to_have_count(1)
    expect(page.get_by_test_id("user")).to_have_text(typed)
    assert page.locator("#chat .message img").count() == 0
    with browser.new_context() as other:
        (second := other.new_page()).goto(chat.url)
        send(second, VAGUE)
        expect(second.get_by_test_id("user")).to_have_text([VAGUE])


def test_a_models_markup_calls_nowhere(page, running, tmp_path):
    server = OpenAIServer()
    server.words = [
        "![x](http://127.0.0.1:9/a) <img src=http://127.0.0.1:9/b> ",
        "**bold** [y](/c)",
    ]
    remote = {"ASKFIRST_ANSWER_URL": server.url, "ASKFIRST_ANSWER_MODEL": "big"}
    with running(
        *COMMAND, ASKFIRST_MODEL=SMALL, ASKFIRST_DB=str(tmp_path / "log"), **remote
    ) as chat:
        page.goto(chat.url)
        send(page, CLEAR)
        expect(page.get_by_test_id("bot")).to_contain_text(
            "<img src=http://127.0.0.1:9/b> bold [y]"
        )
        assert page.get_by_test_id("bot").locator("img, a").count() == 0
    server.shutdown()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x" * 16_001, "limit is 16,000"), ("word " * 10**5, "limit is"), ("\u200b", "empty")],
    ids=["just over", "far over", "blank"],
)
def test_a_refused_message_is_explained_and_kept(page, chat, text, cause):
    page.goto(chat.url)
    with page.expect_request("**/queue/join*") as sent:
        send(page, text)
    expect(page.locator(".notice")).to_contain_text(cause)
    assert page.locator("#message textarea").input_value() == text
    assert len(sent.value.post_data) < 50_000


def test_odd_characters_get_a_reply(chat):
    with httpx.Client(base_url=chat.url, timeout=60) as http:
        *_, last = ChatClient(http).send(f"{VAGUE} \ud800 \0")
    assert "Needs more detail" in str(last)


def test_sigterm_in_mid_answer_loses_no_record(page, chat, logged):
    page.goto(chat.url)
    send(page, CLEAR + " " + STORY)
    begin_answer(page, 1)
    metrics = httpx.get(f"{chat.url}/metrics").text
    assert 'askfirst_decisions_total{decision="answer"}' in metrics
    assert "askfirst_queue_length 0" in metrics
    chat.process.send_signal(signal.SIGTERM)
    assert chat.process.wait(60) == 0
    assert logged()[-1].status in ("cancelled", "done")
    assert "kidneys" not in chat.console.read_text()
    assert not [
        path for path in chat.temp.rglob("*") if path.is_file() and b"kidneys" in path.read_bytes()
    ]
