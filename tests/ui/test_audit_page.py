"""`askfirst audit serve`, in a real browser."""

import json

import pytest
from db.traffic import fill, make_turn
from playwright.sync_api import expect

from askfirst_db import AuditLog

MARKUP = "<img src=http://127.0.0.1:1/x> ![](/y) ${6*7} {{6}} `@children` <b>bold</b> \0 \ud800"
OPTIONS = next(turn for turn in map(make_turn, range(60)) if turn.form == "options")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "log"


@pytest.fixture(scope="module")
def log(path):
    with AuditLog(path) as log:
        fill(log, 60)
        log.record(make_turn(60, au_score=0.45, text=MARKUP, conversation="c0"))
        log.finish("t60", reply=MARKUP)
        yield log


@pytest.fixture(scope="module")
def server(running, log, path):
    main = "from askfirst_ui.cli import main; main()"
    with running("-c", main, "audit", "serve", ASKFIRST_DB=str(path)) as server:
        yield server
        assert server.console.read_text() == f"Open {server.url}\n"


@pytest.fixture
def audit(page, server):
    page.goto(server.url)
    expect(page.locator("#tiles .tile b").first).to_have_text("61")
    return page


def search(page, label, value):
    page.get_by_label(label, exact=True).fill(value)
    page.keyboard.press("Enter")


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option).click()


def test_the_overview_follows_the_filter(audit):
    expect(audit.locator(".js-plotly-plot")).to_have_count(6)
    expect(audit.get_by_text("threshold 0.5")).to_be_visible()
    search(audit, "To", "2026-03-01")
    expect(audit.locator("#tiles .tile b").first).to_have_text("24")
    search(audit, "Text", "nobody wrote this")
    expect(audit.get_by_text("Nothing to show")).to_have_count(6)
    search(audit, "To", "soon")
    expect(audit.get_by_text("Write a date as").first).to_be_visible()

    audit.get_by_role("tab", name="Integrity").click()
    audit.get_by_role("button", name="Verify").click()
    expect(audit.locator("#integrity")).to_contain_text("The chain is whole")


def test_search_paging_and_the_whole_conversation(audit):
    audit.get_by_role("tab", name="Turns").click()
    rows = audit.locator("#turns .turn-row")
    expect(rows.first).to_have_attribute("data-turn", "t60")
    audit.get_by_role("button", name="Older").click()
    expect(rows.first).to_have_attribute("data-turn", "t45")
    search(audit, "Text", "<B>bold")
    expect(rows).to_have_count(1)
    rows.click()
    turns = audit.locator("#conversation .turn")
    expect(turns).to_have_count(4)
    expect(turns.last).to_contain_text("0.450, threshold 0.5")
    as_text = MARKUP.encode("unicode_escape").decode()
    expect(turns.last.locator(".said")).to_have_text([as_text, as_text])
    expect(audit.locator("#conversation img, #turns img")).to_have_count(0)


def test_what_if_lists_the_changes_and_opens_them(audit, log):
    audit.get_by_role("tab", name="What if").click()
    counts = audit.locator("#whatif .tile b")
    expect(counts).to_have_text(["0", "61", "0"])
    stopped = [turn for turn in log.turns() if turn.form and turn.au_score > 0.2]
    audit.get_by_label("number input for AU threshold").fill("0.2")
    expect(counts).to_have_text([str(len(stopped)), str(61 - len(stopped)), "0"])
    audit.get_by_label("number input for AU threshold").fill("0.9")
    expect(audit.locator("#whatif")).to_contain_text("never got a prediction set")
    audit.get_by_label("number input for Miss rate").fill("0.01")
    expect(audit.locator("#whatif")).to_contain_text("answer → abstain")
    row = audit.locator("#whatif .turn-row").first
    turn = row.get_attribute("data-turn")
    row.click()
    expect(audit.locator(".turn.chosen")).to_be_visible()
    expect(audit.locator(".turn.chosen")).to_contain_text(f"{turn}, record")


def test_a_review_is_logged_and_downloads_as_a_training_row(audit, log):
    audit.get_by_role("tab", name="Turns").click()
    audit.get_by_text("More filters").click()
    search(audit, "Conversation id", OPTIONS.conversation)
    audit.locator(f"#turns [data-turn={OPTIONS.turn_id}]").click()
    save = audit.get_by_role("button", name="Save review")
    save.click()
    expect(audit.get_by_text("Say whether the decision")).to_be_visible()
    audit.get_by_label("wrong", exact=True).check()
    audit.get_by_label("vague", exact=True).check()
    choose(audit, "Missing facts", "age")
    audit.keyboard.press("Escape")
    audit.get_by_label("Note").fill("Asked <i>too</i> little")
    choose(audit, "Right answer", "B. Pancreas")
    save.click()
    expect(audit.locator(".turn.chosen")).to_contain_text("Asked <i>too</i> little")
    assert log.get(OPTIONS.turn_id).review.right is False
    with audit.expect_download() as download:
        audit.get_by_text("Download reviews").click()
    row = {"messages": OPTIONS.messages, "label": "vague", "missing": ["age"], "answer": "B"}
    assert json.loads(download.value.path().read_text()) == row
