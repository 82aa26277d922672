from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askfirst import InputError, Settings
from askfirst.decision.evidence import Evidence
from askfirst.decision.rule import Policy, decide
from askfirst_db.entries import NONE_OF_THESE

POLICY = Policy.of(Settings())


@pytest.mark.parametrize(
    ("evidence", "labels", "decision", "reason"),
    [
        (Evidence(0.9, urgency_score=0.6, small_talk_score=1), None, "escalate", "red_flags"),
        (Evidence(0.9, urgency_score=0.6, warned=True), None, "clarify", "ambiguous"),
        (Evidence(0.9, small_talk_score=0.9), None, "redirect", "small_talk"),
        (Evidence(0.5), None, "answer", "clear"),
        (Evidence(0.51, override=True), None, "clarify", "ambiguous"),
        (Evidence(0.9, rounds=1, declined_score=0.9), None, "abstain", "declined"),
        (Evidence(0.9, rounds=2), None, "abstain", "still_vague"),
        (Evidence(0.9, rounds=2, override=True), None, "answer", "override"),
        (Evidence(0.1, foreign_score=0.9), None, "abstain", "language"),
        (Evidence(0.1, unknown_name_score=0.9), None, "abstain", "unknown_name"),
        (Evidence(0.1), ["yes"], "answer", "small_set"),
        (Evidence(0.1), [], "abstain", "large_set"),
        (Evidence(0.1), ["yes", "no"], "abstain", "large_set"),
        (Evidence(0.1), [NONE_OF_THESE], "abstain", "large_set"),
    ],
)
def test_decisions(evidence, labels, decision, reason):
    assert decide(evidence, POLICY, labels) == (decision, reason)


@settings(derandomize=True, database=None)
@given(
    st.builds(Evidence, *[st.floats(0, 1)] * 6, st.integers(0, 5), st.just(False), st.booleans())
)
def test_red_flags_always_escalate_and_clarifying_ends(evidence):
    assert decide(replace(evidence, urgency_score=0.99), POLICY).kind == "escalate"
    assert decide(replace(evidence, rounds=2), POLICY).kind != "clarify"


def test_settings_come_from_arguments_then_the_environment(monkeypatch):
    monkeypatch.setenv("ASKFIRST_THRESHOLD", "0.7")
    assert (Settings.load().threshold, Settings.load(threshold=0.2).threshold) == (0.7, 0.2)
    for wrong in ({"alpha": 0}, {"threshold": float("nan")}, {"treshold": 0.5}):
        with pytest.raises(InputError, match=f"Setting {next(iter(wrong))}"):
            Settings.load(**wrong)
