import random
import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from db.traffic import START, fill, make_turn
from sqlalchemy import create_engine, text

from askfirst_db import AuditLog, LogError, Review


def write_marked(log, number, padding=0):
    """A turn with its mark in every place that can hold a patient's words."""
    mark = f"<secret{number}>"
    words = mark + random.Random(number).randbytes(padding).hex() + mark
    log.record(make_turn(number, text=words, labels=[mark], prediction_set=[mark]))
    log.finish(f"t{number}", "failed", words, error=mark)
    log.review(f"t{number}", Review(right=False, answer=mark, note=mark))


@pytest.fixture
def on_disk(request, target, engine):
    """The marks in the database's files. PostgreSQL's own write-ahead log is out of our reach."""

    def read():
        if isinstance(target, Path):
            files = target.parent.iterdir()
        else:
            with engine.connect() as connection:
                connection.execute(text("CHECKPOINT"))
                table = connection.scalar(text("SELECT pg_relation_filepath('records')"))
            files = (request.getfixturevalue("postgres").data / table).parent.iterdir()
        found = (re.findall(rb"<secret(\d+)>", file.read_bytes()) for file in files)
        return {int(number) for numbers in found for number in numbers}

    return read


def test_erased_text_leaves_the_files_whatever_the_order(log, on_disk):
    rng, kept = random.Random(0), set()
    for batch in range(4):
        for number in range(batch * 30, batch * 30 + 30):
            write_marked(log, number, rng.choice([0, 20, 200, 900, 6000]))
            kept.add(number)
        for conversation in rng.sample(sorted({number // 3 for number in kept}), 5):
            assert log.erase(conversation=f"c{conversation}") == 3
            kept -= {conversation * 3 + offset for offset in range(3)}
        assert on_disk() == kept
    assert log.verify().fault is None


def test_erasing_by_date_keeps_scores_decisions_and_the_saved_head(log, monkeypatch):
    monkeypatch.setattr("askfirst_db.erasure._BATCH", 3)
    fill(log, 8)
    before, summary, head = list(log.turns()), log.stats(), log.verify()
    assert log.erase(before=START + timedelta(hours=5)) == 5
    after = list(log.turns())
    assert after[5:] == before[5:]
    for old, new in zip(before[:5], after, strict=False):
        gone = {"text": "", "messages": [], "reply": None, "labels": None, "prediction_set": None}
        assert vars(new) == vars(old) | gone | {"text_state": "erased"}
    assert log.stats() == summary
    checked = log.verify(head.head)
    assert (checked.records, checked.fault) == (head.records + 1, None)
    with pytest.raises(LogError, match="what to erase"):
        log.erase()


def test_a_reply_that_ends_after_the_erasure_is_not_kept(log):
    log.record(make_turn(0))
    log.erase(conversation="c0")
    log.finish("t0", reply="late")
    assert (log.get("t0").status, log.get("t0").reply) == ("done", None)
    assert log.verify().fault is None


def test_text_can_be_kept_out_altogether(target, on_disk):
    with AuditLog(target, keep_text=False) as log:
        write_marked(log, 1)
        entry = log.get("t1")
        assert (entry.text_state, entry.set_size, entry.review.right) == ("not kept", 1, False)
        assert on_disk() == set()
        assert log.verify().fault is None


def test_a_reader_that_keeps_old_pages_is_reported(tmp_path):
    path = tmp_path / "log"
    with AuditLog(path, timeout=0.05) as log, closing(sqlite3.connect(path)) as reader:
        write_marked(log, 1)
        reader.execute("BEGIN").execute("SELECT * FROM records").fetchone()
        with pytest.raises(LogError, match="Erase again"):
            log.erase(conversation="c0")
        reader.rollback()
        log.erase(conversation="c0")
        assert not any(b"<secret" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("named", [True, False], ids=["one id", "a new id at each turn"])
def test_later_turns_keep_no_copy_of_erased_text(log, on_disk, named):
    def converse(name, numbers, first="Hello"):
        said = []
        for number in numbers:
            said.append(f"<secret{number}>" if said else first)
            messages = [{"role": "user", "content": text} for text in said[-3:]]
            conversation = name if named else f"{name}{number}"
            log.record(
                make_turn(number, text=said[-1], messages=messages, conversation=conversation)
            )

    converse("ann", [0, 1, 10, 11, 12])
    converse("bob", [13, 14])
    assert log.erase(before=START + timedelta(hours=5)) == 4
    assert [turn.turn_id for turn in log.turns() if turn.messages] == ["t12", "t13", "t14"]
    assert on_disk() == {10, 11, 12, 14}
    assert log.erase(before=START + timedelta(hours=5)) == 0
    assert log.verify().fault is None


def test_a_role_that_cannot_rewrite_the_tables_is_told_what_is_left(postgres):
    url = postgres.new_database()
    with AuditLog(url) as owner, create_engine(url).begin() as connection:
        write_marked(owner, 1)
        connection.execute(text("CREATE ROLE clerk LOGIN"))
        connection.execute(text("GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk"))
    with AuditLog(url.replace("askfirst:", "clerk:")) as log:
        with pytest.raises(LogError, match=r"erased from the rows .* files still hold it"):
            log.erase(conversation="c0")
        assert log.get("t1").text_state == "erased"
    with AuditLog(url) as owner:
        assert owner.erase(conversation="c0") == 0


def test_a_new_field_is_erasable_until_it_is_declared_lasting(log, on_disk):
    turn = make_turn(0)
    vars(turn)["sources"] = ["<secret7>"]
    log.record(turn)
    assert on_disk() == {7}
    log.erase(conversation=turn.conversation)
    assert on_disk() == set()
