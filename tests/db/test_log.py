import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from db.traffic import (
    START,
    VALIDATION,
    describe,
    fill,
    make_turn,
    timings,
    write_and_kill,
    write_at_once,
)

from askfirst_db import AuditLog, Filter, LogError, Review


def ids(entries):
    return [entry.turn_id for entry in entries]


def test_a_turn_comes_back_with_what_followed(log):
    turn = make_turn(1, au_score=0.1, cutoff=float("inf"))
    log.record(turn)
    assert vars(turn).items() <= vars(log.get("t1")).items()
    assert log.get("t1").status == "unfinished"

    review = Review(right=False, label="vague", missing=["age"], answer="no", note="Too quick")
    log.finish("t1", status="failed", reply="Half", timings={"total": 1.5}, error="Timeout")
    log.finish("t1", status="failed")
    log.feedback("t1", True)
    log.feedback("t1", False)
    log.review("t1", Review(right=True))
    log.review("t1", review)
    entry = log.get("t1")
    assert (entry.status, entry.reply, entry.error) == ("failed", "Half", "Timeout")
    assert (entry.timings, entry.helpful, entry.review) == ({"total": 1.5}, False, review)
    assert log.get("t2") is None


def test_a_failed_gate_is_logged_and_counted(log):
    for number, score in enumerate((None, float("nan"))):
        log.record(replace(make_turn(number), decision="error", au_score=score))
    summary = log.stats()
    assert (summary.decisions, sum(summary.au_bins)) == ({"error": 2}, 0)
    assert log.verify().fault is None


def test_a_repeated_or_unknown_turn_is_refused_and_the_log_goes_on(log):
    log.record(make_turn(1))
    with pytest.raises(LogError, match="already"):
        log.record(make_turn(1))
    with pytest.raises(LogError, match="no turn"):
        log.feedback("t2", True)
    log.record(make_turn(2))
    assert log.verify().records == 2


def test_any_text_is_kept_exactly_and_found_literally(log):
    rng = random.Random(0)
    alphabet = [*"aAéÉяЯ%_/\\'\"*?[]^-\n\0😀", "\ud800", "\udfff", "\ufdd0", "\U000f0001"]
    texts = ["".join(rng.choices(alphabet, k=rng.randint(1, 12))) for _ in range(60)]
    for number, text in enumerate(texts):
        log.record(make_turn(number, text=text, conversation=f"\0{number}"))
        log.finish(f"t{number}", reply=text)
    kept = [(entry.text, entry.messages[0]["content"], entry.reply) for entry in log.turns()]
    assert kept == [(text, text, text) for text in texts]
    for part in [*alphabet[:-1], *(text[:2] for text in texts[:20])]:
        found = [entry.text for entry in log.turns(Filter(text=part))]
        assert found == [text for text in texts if part.lower() in text.lower()], ascii(part)
    assert ids(log.turns(Filter(conversation="\0" + "7"))) == ["t7"]
    assert log.verify().fault is None


def test_filters_and_counts_agree_with_plain_python(log):
    turns, rng = fill(log, 90), random.Random(1)
    thumbs = {}
    for turn in rng.choices(turns, k=60):
        thumbs[turn.turn_id] = rng.random() < 0.5
        log.feedback(turn.turn_id, thumbs[turn.turn_id])
    for turn in turns[::4]:
        log.review(turn.turn_id, Review(right=True))
    times = [START + timedelta(hours=hours) for hours in (7, 24, 48, 61)]
    checks = {
        "since": (times, lambda turn, time: turn.time >= time),
        "before": (times, lambda turn, time: turn.time < time),
        "decision": (["answer", "clarify"], lambda turn, name: turn.decision == name),
        "min_score": ([0, 0.3], lambda turn, score: turn.au_score >= score),
        "max_score": ([0, 0.6], lambda turn, score: turn.au_score <= score),
        "conversation": (["c2"], lambda turn, name: turn.conversation == name),
        "model": (["smollm2", "qwen"], lambda turn, part: part in turn.model.lower()),
        "text": (["RASH"], lambda turn, part: "rash" in turn.text),
        "helpful": ([True, False], lambda turn, up: thumbs.get(turn.turn_id) is up),
        "reviewed": ([True, False], lambda turn, done: (turn in turns[::4]) is done),
    }
    for _ in range(50):
        chosen = {n: rng.choice(checks[n][0]) for n in rng.sample(list(checks), rng.randint(0, 2))}
        wanted = [t for t in turns if all(checks[n][1](t, value) for n, value in chosen.items())]
        assert ids(log.turns(Filter(**chosen))) == ids(wanted), chosen
        summary = log.stats(Filter(**chosen))
        assert summary.decisions == Counter(turn.decision for turn in wanted)
        assert list(summary.daily) == sorted({turn.time.date() for turn in wanted})
        assert sum(summary.au_bins[10:]) == sum(turn.au_score > 0.5 for turn in wanted)
        assert summary.set_sizes == Counter(len(t.prediction_set) for t in wanted if t.form)
        assert summary.overrides == sum(turn.override for turn in wanted)
        assert summary.feedback["up"] == sum(thumbs.get(turn.turn_id, 0) for turn in wanted)
    waits = sorted(timings(number)["first_word"] * 1000 for number in range(90))
    assert log.stats().wait_ms(0.5) == pytest.approx(waits[44], rel=0.05)


def test_pages_cross_batches_in_both_directions(log, monkeypatch):
    monkeypatch.setattr("askfirst_db.log._BATCH", 4)
    everything = ids(fill(log, 12))
    assert ids(log.turns()) == everything
    assert ids(log.turns(limit=8, offset=1)) == everything[1:9]
    assert ids(log.turns(newest_first=True, limit=9, offset=5)) == everything[6::-1]


def test_drift_marks_the_day_that_shifted(tmp_path):
    with AuditLog(tmp_path / "log") as log:
        describe(log)
        describe(log)
        for number, score in enumerate(VALIDATION[:60]):
            log.record(make_turn(number, au_score=score, time=START))
            log.record(make_turn(-1 - number, au_score=score**0.3, time=START + timedelta(1)))
        assert [day.distance > day.chance for day in log.stats().drift] == [False, True]
        assert len(log.profiles()) == 1


def test_processes_that_start_together_on_an_empty_database_lose_nothing(target):
    assert write_at_once(target, processes=8, turns=160) == [0] * 8
    with AuditLog(target) as log:
        assert log.stats().endings == {"done": 160}
        assert (log.verify().records, log.verify().fault) == (320, None)


def test_threads_share_one_log(log):
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda number: log.record(make_turn(number)), range(100)))
    assert (log.verify().records, log.verify().fault) == (100, None)


def test_what_was_shown_survives_a_kill(target):
    seen = write_and_kill(target, kills=6)
    with AuditLog(target) as log:
        assert seen
        assert seen <= set(ids(log.turns()))
        assert log.verify().fault is None


def test_the_package_imports_nothing_heavy_and_nothing_above_it():
    script = """
import sys, askfirst_db
assert "sqlalchemy" not in sys.modules
askfirst_db.AuditLog
assert not {"askfirst", "torch", "alembic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_resumed_turn_counts_once_under_its_last_ending(log):
    log.record(make_turn(0))
    for status in ("failed", "failed", "cancelled", "done", "failed"):
        log.finish("t0", status, reply=status, error="KeyError" if status == "failed" else None)
    entry = log.get("t0")
    assert (entry.status, entry.reply, entry.error) == ("done", "done", None)
    assert log.stats().endings == {"done": 1}
    assert log.verify().records == 4


@pytest.mark.parametrize(
    "target",
    [
        "host=db password=hunter2",
        " dbname = log",
        "Server=db;Password=hunter2",
        "postgresql:ann:hunter2@db/log",
        "postgres:/ann:hunter2@db/log",
    ],
)
def test_a_servers_address_never_becomes_a_files_name(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LogError, match="as postgresql://USER:PASSWORD@HOST/NAME") as refusal:
        AuditLog(target)
    assert "hunter2" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


def test_the_default_log_is_the_one_that_the_environment_names(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKFIRST_DB", str(tmp_path / "year=2027" / "log"))
    with AuditLog(tmp_path / "year=2027" / "log") as log:
        log.record(make_turn(0))
    with AuditLog(create=False) as log:
        assert log.get("t0")
