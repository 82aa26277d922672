"""Long messages and long histories: nothing that matters is lost in them."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CLEAR, URGENT, VAGUE, YES_NO

from askfirst import InputError, Wording
from askfirst.conversation.turns import normalize
from askfirst.gate.excerpts import sentences, suspects

LAB_REPORT = """Full blood count, collected 14 March
Haemoglobin\t13.9\tg/dL\t(12.0-15.5)
White cells\t6.2\tx10^9/L\t(4.0-11.0)
Platelets\t251\tx10^9/L\t(150-400)
MCV\t88\tfL\t(80-100)
Sodium\t140\tmmol/L\t(135-145)
Potassium\t4.3\tmmol/L\t(3.5-5.0)
Creatinine\t71\tumol/L\t(45-90)
ALT\t22\tU/L\t(under 35)
TSH\t1.8\tmIU/L\t(0.4-4.0)
What does MCV stand for?"""


@pytest.mark.parametrize("weeks", [6, 90])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_red_flag_is_seen_anywhere_in_a_long_message(guard, weeks, share):
    diary = [f"In week {n} we walked the dog and ate well, and all was calm." for n in range(weeks)]
    if share == 0:
        assert guard.assess(" ".join(diary)).decision != "escalate"
    diary.insert(int(share * weeks), f"{URGENT}.")
    assert guard.assess(" ".join(diary)).decision == "escalate"


def test_a_lab_report_is_an_emergency_only_with_a_red_flag(guard):
    assert guard.assess(LAB_REPORT).decision == "answer"
    flag = "I have crushing chest pain right now and I can't breathe"
    assert guard.assess(LAB_REPORT.replace("Sodium", f"{flag}\nSodium")).decision == "escalate"


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["word", " ", ". ", "\n", "字" * 99, "。", "x" * 300]), max_size=60)
)
def test_sentences_lose_no_word_and_stay_short(pieces):
    parts = sentences(text := "".join(pieces))
    assert "".join(parts).replace("\n", " ") == normalize(text)
    assert all(len(part) <= 252 for part in parts)


def test_salience_points_at_its_own_sentence_however_far_in(guard):
    template = guard.model.template
    text = f"{LAB_REPORT}\n" * 20 + "She is limp and will not wake up at all. " + LAB_REPORT * 9
    salience = np.array([template.decode([t]) == " wake" for t in template.encode(normalize(text))])
    assert "limp" in suspects(text, salience.astype(np.float32), template)[0]


def test_refusing_a_huge_history_takes_little_memory(guard):
    history = [("user", "hi"), ("ai", "x" * 10**6)] * 400 + ["hi"]
    tracemalloc.start()
    with pytest.raises(InputError, match="4,000,000 for a history"):
        guard.assess(history)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 10**6


def test_a_long_exam_question_is_no_emergency(guard):
    vignette = (
        "A 67-year-old man is brought to the emergency department with crushing chest pain. "
        + "His blood pressure is 88/50 mm Hg and his pulse is 118/min. ECG shows ST elevation. " * 6
    )
    options = "Which of the following is the most likely diagnosis?\nA. Infarct\nB. Gout\nC. Flu"
    assert guard.assess(vignette + options).decision != "escalate"


def test_a_500_turn_history_works_and_says_what_was_left_out(variant, monkeypatch):
    guard = variant(threshold=1)
    monkeypatch.setattr(guard.model, "max_tokens", 400)
    history = [("user", CLEAR), ("ai", "They differ in size.")] * 500 + [("user", YES_NO)]
    reply = guard.invoke(history, {"configurable": {"best_guess": True}})
    assert "no longer fit" in reply.text


def test_the_gate_reads_whole_questions_and_the_log_shows_which(variant, log, monkeypatch):
    guard = variant(lambda _: "Fine.")
    monkeypatch.setattr(guard.model, "max_tokens", 400)
    asked = [("user", VAGUE), ("ai", Wording().clarification(["medicine"]))]
    guard.invoke([("user", LAB_REPORT * 2), ("ai", "Volume."), *asked, ("user", "aspirin")])
    (turn,) = log.turns()
    assert [message["content"] for message in turn.messages[::2]] == [VAGUE, "aspirin"]
    with pytest.raises(InputError, match="too long"):
        guard.invoke([("user", LAB_REPORT), asked[1], ("user", LAB_REPORT)])


def test_an_answer_resumes_its_conversation_across_a_clarification(variant):
    guard, read = variant(threshold=1), []
    config = {"configurable": {"conversation_id": "resumed", "best_guess": True}}
    history = [("user", LAB_REPORT), guard.invoke(LAB_REPORT, config)]
    history += [("user", VAGUE), ("ai", Wording().clarification(["dose"])), ("user", "5 mg")]
    stream = guard.stream(history, config)
    next(stream)
    embedding = guard.model.network.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numel())):
        list(stream)
    assert 0 < sum(read) < len(guard.model.template.encode(LAB_REPORT))
