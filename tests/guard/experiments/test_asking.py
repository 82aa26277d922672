"""Clarification by twins and by dialogue, on scripts whose results are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from exams import Scripted, case, twins, write_rows

from askfirst import InputError, Settings, Wording
from askfirst.conversation.bank import FACTS
from askfirst.decision.evidence import Evidence
from askfirst.experiments.ask4conf import OPENING, read_probability
from askfirst.experiments.clarify import add_twins, check_twins
from askfirst.experiments.interviews import compare_interviews, read_cases
from askfirst.experiments.patient import CUES, UNKNOWN, Patient
from askfirst.experiments.results import Report
from askfirst.experiments.run import Run
from askfirst.experiments.samples import read_sets


def subject(**parts):
    known = {"run": Run(), "settings": Settings(), "wording": Wording(), "gate": None}
    return SimpleNamespace(identity="", profile="", **known | parts)


def column(table, name):
    return {row["Method"]: row[name].value for row in table.rows}


@pytest.mark.parametrize(
    ("reply", "value"),
    [("0.25", 0.25), ("About 80%.", 0.8), ("1.", 1), ("7", None), ("B", None), (OPENING, None)],
)
def test_a_stated_probability_is_read(reply, value):
    assert read_probability(reply) == value


def test_a_flagged_question_is_replaced_by_its_own_twin(tmp_path):
    rows = twins(range(4))
    rows[0]["question"] = "A 20-year-old is unwell. Which drug did it?"  # asking will not help
    rows[2:4] = rows[3], rows[2]
    tests, _ = read_sets([write_rows(tmp_path / "exam.jsonl", rows)], [], 1, Run())
    doubted = ("bed 0", "bed 1", "23-year")
    respondent = Scripted(lambda text: "0.2" if any(cue in text for cue in doubted) else "0.9")
    perfect = subject(gate=True, gate_scores=lambda _, sample: np.where(sample.vague, 0.9, 0.5))
    add_twins(report := Report("", {}), perfect, respondent, tests, [])
    (table,) = report.tables
    assert list(column(table, "Gain")) == [
        "No clarification",
        "ASK4CONF",
        "Chat gate",
        "Always ask",
    ]
    assert list(column(table, "Accuracy").values()) == [0, 0.25, 0.75, 0.75]
    assert list(column(table, "Vague flagged").values()) == [0, 0.5, 1, 1]
    assert list(column(table, "Clear stopped").values()) == [0, 0.25, 0, 1]


def test_a_row_without_its_twin_is_named(tmp_path):
    tests, _ = read_sets([write_rows(tmp_path / "exam.jsonl", twins(range(2))[:3])], [], 1, Run())
    with pytest.raises(InputError, match="row 3: each id needs"):
        check_twins(tests)


def test_the_patient_gives_only_what_is_asked_for_and_only_once(tmp_path):
    (known,) = read_cases(write_rows(tmp_path / "cases.jsonl", [case(1)]), Run())
    patient = Patient(known)
    assert "halos" not in patient.opening.question.prompt
    assert patient.reply(["duration", "pregnancy"]) == UNKNOWN
    assert patient.reply(["age"]) == "He is 70 years old."
    assert patient.reply(["age", "medicine"]) == "He takes a pill and sees halos."
    assert set(CUES) == set(FACTS)


class NosyGate:
    """Sees an emergency, then asks until it hears of halos. In bed 0, it asks the wrong thing."""

    def examine(self, turns):
        vague = "halos" not in turns[-1].text
        evidence = Evidence(vague, len(turns) == 1, rounds=len(turns) - 1, warned=turns[-1].go_on)
        missing = ["test" if "bed 0" in turns[0].text else "medicine"]
        return replace(evidence, questions=missing, thread=turns)


def test_a_dialogue_helps_where_the_right_fact_is_asked_for(tmp_path):
    rows = [case(0), case(1), case(2) | {"facts": []}]
    cases = read_cases(write_rows(tmp_path / "cases.jsonl", rows), Run())
    table = compare_interviews(subject(), NosyGate(), Scripted(), {"cases": cases})
    assert list(column(table, "Accuracy").values()) == [0, 0.5, 1]
    assert column(table, "Turns") == {"Never ask": 0, "The guard asks": 1.5, "Know everything": 0}
