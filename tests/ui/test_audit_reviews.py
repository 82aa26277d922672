import pytest
from db.traffic import make_turn

from askfirst.errors import InputError
from askfirst_ui.audit.reviews import read_review


def review(*, of, **form):
    turn = next(turn for turn in map(make_turn, range(99)) if of in (turn.reason, turn.form))
    blank = {"label": None, "missing": [], "answer": None, "note": "", "reviewer": "ann"}
    return read_review(turn, **blank | form)


def test_only_a_right_decision_confirms_its_own_label():
    confirmed = review(of="ambiguous", verdict="right")
    assert (confirmed.label, confirmed.missing) == ("vague", ["location", "duration"])
    assert review(of="ambiguous", verdict="wrong").label is None


def test_only_an_open_question_takes_an_answer_of_its_own():
    assert review(of="open", verdict="wrong", answer=" gout ").answer == "gout"
    with pytest.raises(InputError, match="options"):
        review(of="yes_no", verdict="wrong", answer="perhaps")


def test_missing_facts_need_a_vague_question():
    with pytest.raises(InputError, match="vague"):
        review(of="open", verdict="wrong", label="clear", missing=["age"])
