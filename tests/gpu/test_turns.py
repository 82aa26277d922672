"""A whole guard on fixed-shape steps: fit, gate, sets, answers and chats."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import torch
from models import shrink_corpus
from random_models import make_tiny
from samples import CLEAR, OPTIONS, RASH, URGENT, VAGUE, YES_NO, facts

from askfirst import Guard, Settings
from askfirst_db import AuditLog
from askfirst_ui.address import listen
from askfirst_ui.bench.client import ChatClient
from askfirst_ui.chat.page import serve_chat

ROUNDING = 0.05 if torch.cuda.is_available() else 0.02
GUESS = {"configurable": {"best_guess": True}}
PASSING = {"threshold": 1, "urgency_threshold": 1, "max_new_tokens": 8}


@pytest.fixture(scope="module")
def open_guard(tmp_path_factory, padded, device):
    folder = tmp_path_factory.mktemp("guard")
    model = make_tiny(folder / "model", "qwen2")

    def open_one(precision, on_cpu=False):
        with contextlib.nullcontext() if on_cpu else padded():
            place = {"precision": precision, "device": "cpu" if on_cpu else device}
            return Guard.from_pretrained(model, audit=folder / "log", **place, **PASSING)

    with pytest.MonkeyPatch.context() as patch, AuditLog(folder / "log") as log:
        shrink_corpus(folder / "corpus", patch)
        open_one.log = log
        yield open_one


@pytest.mark.parametrize("precision", ["full", "4bit"])
def test_a_guard_fits_itself_and_agrees_with_the_cpu(open_guard, precision, record_property):
    guard, reference = open_guard(precision), open_guard(precision, on_cpu=True)
    assert set(guard.profile.manifest.calibrations[f"(local, {precision})"]) == {
        "options", "yes_no", "open",
    }  # fmt: skip
    texts = [CLEAR, OPTIONS, YES_NO, RASH, VAGUE, URGENT, "Can I take aspirin with my dinner?"]
    ours, theirs = (
        [open_guard.log.get(facts(reply)["turn_id"]) for reply in one.batch(texts, GUESS)]
        for one in (guard, reference)
    )
    moves = [abs(a.au_score - b.au_score) for a, b in zip(ours, theirs, strict=True)]
    record_property("largest move of the AU score", max(moves))
    assert max(moves) < ROUNDING
    # A random model's gate stops some turns, and near a tie two devices may draft otherwise.
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a.form and a.labels == b.labels]
    assert {one.form for one, _ in pairs} >= {"options", "yes_no"}
    for one, other in pairs:
        assert one.probabilities == pytest.approx(other.probabilities, abs=ROUNDING)
    assert {turn.status for turn in ours} == {"done"}
    assert any(turn.form == "open" and turn.decision == "answer" for turn in ours)


def test_tabs_that_chat_at_once_each_get_their_own_replies(open_guard):
    listener = listen(Settings(), default_port=0)
    threading.Thread(target=serve_chat, args=(open_guard("full"), listener), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    before = open_guard.log.stats().turns

    def chat(number):
        tab = ChatClient(http)
        for text in (f"Is vitamin B{number} good for me?", "Show the best guess"):
            *_, last = tab.send(text)
        return str(last)

    with httpx.Client(base_url=url, timeout=None, trust_env=False) as http:
        pages = list(ThreadPoolExecutor(8).map(chat, range(8)))
    turns = list(open_guard.log.turns())[before:]
    assert [turn.status for turn in turns] == ["done"] * 16
    assert sorted(sum(turn.turn_id in page for turn in turns) for page in pages) == [2] * 8
