"""Which questions are asked, and which names are known."""

import io
import pickle
import re

import pytest

from askfirst.conversation.bank import BANK, CONCERNS, FACTS
from askfirst.conversation.turns import Turn
from askfirst.data.examples import CORPUS
from askfirst.gate.interview import Interview
from askfirst.gate.names import _PlainData, find_names


def asked(concern, *turns, **scores):
    thread = [Turn(turn) if isinstance(turn, str) else turn for turn in turns]
    scores = {name.replace("_", ".", 1): score for name, score in scores.items()}
    wanted = {f"missing.{fact}": 0.5 for fact in FACTS} if concern in CONCERNS else {}
    names = find_names(" ".join(turn.text for turn in thread))
    return Interview(thread, {f"concern.{concern}": 1} | wanted | scores, names).questions()


def test_the_bank_is_whole_and_the_guide_names_each_concern():
    guide = (CORPUS.parents[2] / "docs/labelling.md").read_text()
    assert all(f"`{concern}`" in guide for concern in CONCERNS)
    assert {name for names in CONCERNS.values() for name in names} <= set(BANK)
    for question in BANK.values():
        assert not re.search(question.said or "(?!)", "")
        # The gate must find it again in the reply, or a bare "yes" would mean nothing.
        assert question.text.startswith(Turn("", "clarify", f"- {question.text}").asked or "none")


@pytest.mark.parametrize(
    ("concern", "text", "expected"),
    [
        ("headache", "I have a headache", ["headache_signs", "duration", "severity"]),
        ("headache", "Mild headache since this morning", ["headache_signs", "history"]),
        ("child_dose", "Ibuprofen for my son?", ["child_age", "child_weight", "product"]),
        ("child_dose", "He is 3, 14 kg. Ibuprofen for his fever?", ["product"]),
        ("pregnancy_medicine", "I am 32 weeks pregnant. Advil?", ["purpose", "history"]),
        ("blood_thinner", "I take Eliquis", ["thinner_signs", "other_medicines"]),
        ("low_mood", "I have felt hopeless for weeks", ["self_harm", "support", "daily_life"]),
        ("low_mood", "Sad for weeks, not suicidal", ["support", "daily_life"]),
    ],
)
def test_the_deciding_question_comes_first_and_nothing_said_is_asked(concern, text, expected):
    assert asked(concern, text) == expected


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Will sertraline harm my baby?", "self_harm"),
        ("I am 70 years old and my arm is numb", "numb_signs"),
        ("I'm 29 years old and my baby has a fever", "baby_age"),
        ("I am 34, how much Calpol can my son have", "child_age"),
        ("I'm 38 and have a fever", "temperature"),
        ("I'm pregnant and have had headaches for 2 weeks", "weeks"),
        ("I'm on a blood thinner and keep vomiting", "vomit_signs"),
        ("I take the pill once a day, do I need plan B", "since_sex"),
        ("my husband bought me ibuprofen", "pregnancy"),
        ("back pain after the delivery, a number of times", "back_signs"),
        ("back pain after the delivery", "organs"),
        ("I have a minor rash", "duration"),
    ],
)
def test_words_that_only_look_like_an_answer_drop_no_question(text, question):
    assert not BANK[question].is_said_in(text)


def test_a_later_question_is_asked_only_if_its_fact_may_matter():
    assert asked("rash", "A rash", missing_history=0, missing_location=0.2, missing_symptom=0) == [
        "rash_signs", "duration",
    ]  # fmt: skip


def test_a_second_round_asks_nothing_again():
    reply = Turn("no", "clarify", questions=("headache_signs", "duration", "severity"))
    assert asked("headache", "I have a headache", reply) == ["history"]


def test_a_conflict_is_raised_only_when_nearly_certain():
    assert "contradiction" not in asked("general", "Hm", missing_contradiction=0.8)
    assert asked("general", "Hm", missing_contradiction=0.95) == ["contradiction"]


@pytest.mark.parametrize(
    ("word", "medicine"),
    [
        ("Mounjaro", "tirzepatide"), ("NURTEC", "rimegepant"), ("NyQuil", "nyquil"),
        ("ibuprofin", "ibuprofen"), ("amoxicilin", "amoxicillin"),
        ("velmoprazide", None), ("sits", None), ("hedache", None),
    ],
)  # fmt: skip
def test_a_name_is_looked_up(word, medicine):
    names = find_names(f"What about {word}?")
    assert (names.medicines, names.lookalikes) == ({medicine} - {None}, ())


def test_a_spelling_between_two_medicines_is_asked_about_once(variant):
    guard, question = variant(lambda _: "Fine.", threshold=0.99), "What is hydralyzine used for?"
    reply = guard.invoke(question)
    assert reply.text.endswith("- Do you mean hydralazine or hydroxyzine?")
    assert guard.assess([question, reply, "the first one"]).decision == "answer"


@pytest.mark.parametrize("name", ["Mounjaro", "Nurtec", "Biktarvy"])
def test_a_real_medicine_is_not_called_unknown(guard, name):
    assert guard.assess(f"What is {name} used for?").decision == "answer"


def test_an_invented_medicine_is(guard):
    assert guard.assess("What is Zorvexatil used for?").reason == "unknown_name"


def test_the_lexicon_can_hold_no_code():
    with pytest.raises(pickle.UnpicklingError, match="holds code"):
        _PlainData(io.BytesIO(pickle.dumps(print))).load()
