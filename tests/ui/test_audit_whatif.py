from dataclasses import replace

import pytest
from db.traffic import describe, fill, make_turn

from askfirst_db import AuditLog
from askfirst_ui.audit.whatif import WhatIf


@pytest.mark.parametrize("keep_text", [True, False])
def test_it_foretells_a_run_with_those_settings(tmp_path, keep_text):
    with AuditLog(tmp_path / "log", keep_text=keep_text) as log:
        logged = fill(log, 150)
        entries, profiles = list(log.turns()), log.profiles()
    for threshold, alpha in [(0.5, 0.1), (0.2, 0.1), (0.8, 0.1), (0.5, 0.5), (0.7, 0.001)]:
        rerun = [make_turn(number, threshold=threshold, alpha=alpha) for number in range(150)]
        pairs = list(zip(logged, rerun, strict=True))
        unknown = {old.turn_id for old, new in pairs if new.form and not old.form}
        changed = {new.turn_id: new.decision for old, new in pairs if new.decision != old.decision}
        assert bool(changed) == ((threshold, alpha) != (0.5, 0.1))
        result = WhatIf(profiles, threshold, alpha).compare(entries)
        assert {entry.turn_id for entry, _ in result.unknown} == unknown
        assert {entry.turn_id: decision.kind for entry, decision in result.changed} == {
            turn: decision for turn, decision in changed.items() if turn not in unknown
        }


def test_it_says_why_the_log_cannot_tell(tmp_path):
    with_set = next(turn for turn in map(make_turn, range(20)) if turn.form)
    variants = {
        "certified": {"alpha": None},
        "no_calibration": {"cutoff": 0.123},
        "no_scores": {"decision": "error", "evidence": {}},
        "uncalibrated": {"reason": "uncalibrated", "probabilities": None, "prediction_set": None},
        "tool_step": {"reason": "tool_step", "evidence": {}},
    }
    with AuditLog(tmp_path / "log") as log:
        describe(log)
        for name, changes in variants.items():
            log.record(replace(with_set, turn_id=name, **changes))
        result = WhatIf(log.profiles(), None, 0.3).compare(log.turns())
    assert [(entry.turn_id, why) for entry, why in result.unknown] == [
        (name, name) for name in ("certified", "no_calibration", "no_scores")
    ]
    assert result.same == 2
