"""The chat, in a real browser against the real command."""

import random
import re
import signal

import httpx
import pytest
from models import SMALL
from openai_server import OpenAIServer
from playwright.sync_api import expect
from samples import CLEAR, RASH, RASH_DETAIL, URGENT, VAGUE, YES_NO
from waiting import PATIENCE, until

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


@pytest.fixture(scope="module")
def relay(running, log_path):
    """A chat whose answers come from a server that the test controls."""
    server = OpenAIServer()
    remote = {"ASKFIRST_ANSWER_URL": server.url, "ASKFIRST_ANSWER_MODEL": "big"}
    remote["ASKFIRST_ANSWER_TIMEOUT"] = str(PATIENCE)
    with running(*COMMAND, ASKFIRST_MODEL=SMALL, ASKFIRST_DB=str(log_path), **remote) as relay:
        relay.answers = server
        yield relay
    server.shutdown()


@pytest.fixture
def answers(relay):
    relay.answers.reset()
    return relay.answers


@pytest.fixture
def logged(chat, log_path):
    """The turns that this test has added, once they have all ended."""
    with AuditLog(log_path) as log:
        before = len(list(log.turns()))

        def read():
            until(lambda: "unfinished" not in log.stats().endings)
            return list(log.turns(Filter()))[before:]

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
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    page.get_by_label("Like", exact=True).last.click()

    first, second, *_ = turns = logged()
    assert first.au_score > 0.5 >= second.au_score
    assert (turns[-1].decision, turns[-1].status) == ("answer", "done")
    assert len({turn.conversation for turn in turns}) == 1
    expect(page.locator("#chat")).to_contain_text(turns[-1].reply.split()[-1])
    until(lambda: logged()[-1].helpful)


def test_retry_new_chat_and_going_on_fit_a_phone(page, chat, logged):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(chat.url)
    send(page, URGENT)
    expect(page.get_by_role("button", name="Continue anyway")).to_be_visible()
    page.wait_for_timeout(1000)  # only makes the check stricter: the page scrolls on its own
    expect(page.get_by_text("Please get help now")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Continue anyway").click()
    expect(verdicts(page)).to_have_count(2)
    page.get_by_role("button", name="New chat").click()
    expect(verdicts(page)).to_have_count(0)
    send(page, VAGUE)
    page.get_by_role("button", name="Retry").click()
    until(lambda: page.wait_for_timeout(50) or len(logged()) == 4)
    expect(verdicts(page)).to_have_text(["Needs more detail"])
    assert [turn.text for turn in logged()] == [URGENT, URGENT, VAGUE, VAGUE]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize("how", ["stop", "close", "emergency"])
def test_stopping_leaving_or_a_new_message_cancels_the_answer(page, relay, answers, logged, how):
    answers.fault = "endless"
    page.goto(relay.url)
    send(page, CLEAR)
    expect(page.get_by_test_id("bot")).to_contain_text("and on")
    expect(verdicts(page)).to_have_text(["Not checked"])
    if how == "stop":
        page.locator("#message .stop-button").click()
        expect(verdicts(page)).to_have_text(["Incomplete"])
    elif how == "close":
        page.close()
    else:
        send(page, "my husband just collapsed and is not breathing")
        expect(verdicts(page)).to_have_text(["Incomplete", "Urgent"])
    assert logged()[0].status == "cancelled"
    if how == "emergency":
        expect(page.get_by_role("button", name="Continue anyway")).to_be_visible()
        expect(verdicts(page)).to_have_text(["Incomplete", "Urgent"])


def test_a_question_stopped_before_its_first_word_is_not_merged(page, relay, answers, logged):
    answers.released.clear()
    page.goto(relay.url)
    send(page, CLEAR)
    until(lambda: page.wait_for_timeout(50) or answers.streams)
    page.locator("#message .stop-button").click()
    send(page, YES_NO)
    until(lambda: page.wait_for_timeout(50) or len(answers.streams) == 2)
    answers.released.set()
    assert answers.streams[1]["messages"][-1] == {"role": "user", "content": YES_NO}
    assert logged()[1].messages[-1]["content"] == YES_NO
    assert [m["role"] for m in logged()[1].messages] == ["user", "assistant", "user"]


def test_a_cut_answer_is_marked_incomplete(page, relay, answers):
    answers.words, answers.finish = ["Take 2 tablets every"], "length"
    page.goto(relay.url)
    send(page, CLEAR)
    expect(verdicts(page)).to_have_text(["Incomplete"])


def test_words_that_failed_their_check_are_nowhere_on_the_page(page, chat, logged):
    page.goto(chat.url)
    send(page, "What is the usual cause of scurvy in sailors?")
    expect(verdicts(page)).to_have_text(["Not sure"])
    (turn,) = logged()
    assert (turn.form, turn.reason) == ("open", "large_set")
    assert turn.labels[0].rstrip(".") not in page.get_by_test_id("bot").text_content()


def test_every_character_of_a_dose_reaches_the_screen(page, relay, answers):
    chance = random.Random(0)
    pieces = [
        "2",
        "500 mg",
        "0.5",
        "daily",
        "\n",
        "\n\n",
        "\r\r",
        "    ",
        " ",
        "&lt;",
        "1. ",
        "3) ",
    ]
    pieces += ["*", "_", "__", "~", "~~", "<", ">", "$", "$$", "`", "#", "# ", "|", "\\", "+ ", "="]
    pieces += ["\n- 5", "\n---\n", "<b>", "<!--", "[", "](", ")", "&", "2**3", "<think>"]
    text = "2*500 mg, up to 4*daily\n" + "".join(chance.choices(pieces, k=2500))
    # Apart from these, which are formatting.
    text = re.sub(r"(?m)(?<!\S)(\*\*|##|\* +(?=\**[a-z]))", r"x\1", text)
    answers.words = [text, "\n\n## Dose\n- **Adults:** one\n* children: none"]
    page.goto(relay.url)
    send(page, CLEAR)
    reply = page.get_by_test_id("bot")
    expect(reply.locator("li")).to_have_text(["Adults: one", "children: none"])
    expect(reply.locator("strong")).to_have_text(["Dose", "Adults:"])
    assert "".join(reply.inner_text().split()).startswith("".join(text.split()) + "DoseAdults")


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


def test_a_models_markup_calls_nowhere(page, relay, answers):
    answers.words = [
        "![x](http://127.0.0.1:9/a) <img src=http://127.0.0.1:9/b> ",
        "**bold** [y](/c)",
    ]
    page.goto(relay.url)
    send(page, CLEAR)
    expect(page.get_by_test_id("bot")).to_contain_text("<img src=http://127.0.0.1:9/b> bold [y]")
    assert page.get_by_test_id("bot").locator("img, a").count() == 0


def test_a_red_flag_at_the_end_of_a_huge_paste_is_seen(page, chat):
    page.goto(chat.url)
    send(page, "We walked the dog. " * 5000 + URGENT)
    expect(verdicts(page)).to_have_text(["Urgent"])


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
    with httpx.Client(base_url=chat.url, timeout=PATIENCE) as http:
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
    assert chat.process.wait(PATIENCE) == 0
    assert logged()[-1].status in ("cancelled", "done")
    assert "kidneys" not in chat.console.read_text()
    assert not [
        path for path in chat.temp.rglob("*") if path.is_file() and b"kidneys" in path.read_bytes()
    ]


def test_the_page_works_under_a_proxys_sub_path(page, running, log_path, requested):
    environment = {"ASKFIRST_MODEL": SMALL, "ASKFIRST_DB": str(log_path)}
    with running(*COMMAND, ASKFIRST_ROOT_PATH="/ward/ask", **environment) as chat:
        page.goto(f"{chat.url}/ward/ask/")
        send(page, VAGUE)
        expect(verdicts(page)).to_have_text(["Needs more detail"])
        assert httpx.get(f"{chat.url}/config").json()["root"] == f"{chat.url}/ward/ask"
    outside = [url for url in requested if url.startswith("http") and "/ward/ask/" not in url]
    assert outside == []
