"""Each test edits the database behind the log's back, as its owner could."""

import random

import pytest
from db.traffic import START, fill
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from askfirst_db import LogError, chain

TABLES = ("records", "turns", "followups", "questions", "details")


@pytest.fixture
def edit(log, engine):
    """Runs SQL on a log of 9 records: a profile, then turns at 2, 4, 6, 8 and their outcomes."""
    fill(log, 4)

    def run(*statements, **values):
        with engine.begin() as connection:
            results = [connection.execute(text(sql), values) for sql in statements]
            return results[-1].all() if results[-1].returns_rows else None

    with pytest.raises(DBAPIError, match="append-only"):
        run("DELETE FROM records")
    if engine.name == "sqlite":
        run(*(f"DROP TRIGGER {t}_no_{verb}" for t in TABLES[:3] for verb in ("update", "delete")))
    else:
        run("DROP FUNCTION askfirst_refuse CASCADE")
    return run


def test_the_first_fault_is_named(log, edit):
    # From the last record to the first, so that each new fault is the earliest.
    for sql, fault in [
        ("INSERT INTO questions VALUES (-1, 'x')", (-1, "put in")),
        ("DELETE FROM records WHERE seq = 9", (-1, "put in")),
        ("DELETE FROM questions WHERE seq = -1", (9, "removed")),
        ("UPDATE turns SET decision = 'other' WHERE seq = 8", (8, "index changed")),
        ("DELETE FROM followups WHERE seq = 7", (7, "index changed")),
        ("UPDATE questions SET text = 'Other words' WHERE seq = 6", (6, "text changed")),
        ("UPDATE details SET text = NULL WHERE seq = 5", (5, "text removed")),
        ("DELETE FROM records WHERE seq = 4", (4, "removed")),
        ("UPDATE details SET text = replace(text, 'short', 'long')", (3, "text changed")),
        ("UPDATE records SET body = replace(body, '0.5', '0.9') WHERE seq = 2", (2, "changed")),
        ("INSERT INTO questions VALUES (1, 'x')", (1, "text changed")),
        ("INSERT INTO records VALUES (0, 'turn', '{}', '')", (0, "put in")),
    ]:
        edit(sql)
        assert log.verify().fault == fault, sql


def test_any_changed_character_is_caught(log, edit):
    rng, head = random.Random(0), log.verify().head
    places = [("records", "body"), ("records", "hash"), ("records", "kind"), ("details", "text")]
    for table, column in rng.choices([*places, ("questions", "text"), ("turns", "models")], k=20):
        seq, value = rng.choice(sorted(edit(f"SELECT seq, {column} FROM {table}")))
        at = rng.randrange(len(value))
        update = f"UPDATE {table} SET {column} = :value WHERE seq = {seq}"
        edit(update, value=f"{value[:at]}~{value[at + 1 :]}")
        assert log.verify().fault[0] == seq
        edit(update, value=value)
    assert log.verify(head).fault is None


@pytest.mark.parametrize("well_hashed", [True, False])
def test_a_record_slipped_into_the_middle_is_named(log, edit, well_hashed):
    [(previous,)] = edit("SELECT hash FROM records WHERE seq = 5")
    for table in TABLES:
        edit(f"UPDATE {table} SET seq = -seq WHERE seq > 5")
        edit(f"UPDATE {table} SET seq = 1 - seq WHERE seq < 0")
    digest = chain.link(previous, "profile", "{}") if well_hashed else "0"
    edit("INSERT INTO records VALUES (6, 'profile', '{}', :digest)", digest=digest)
    assert log.verify().fault == (6, "put in")


def test_only_a_saved_head_catches_a_cut_tail_or_a_rebuilt_chain(log, edit):
    head = log.verify().head
    log.feedback("t0", True)
    assert log.verify(head).fault is None
    edit(*(f"DELETE FROM {table} WHERE seq > 8" for table in TABLES))
    assert (log.verify().fault, log.verify(head).fault) == (None, (9, "removed"))
    log.finish("t3", reply="Something safer")
    assert (log.verify().fault, log.verify(head).fault) == (None, (9, "rebuilt"))
    with pytest.raises(LogError, match="COUNT:HASH"):
        log.verify("9")


def test_an_erasure_excuses_only_what_it_covers(log, edit):
    log.erase(conversation="c0")
    log.erase(before=START)
    edit("UPDATE details SET text = NULL", "UPDATE questions SET text = NULL")
    assert log.verify().fault == (8, "text removed")


def test_reading_a_damaged_record_points_to_verify(log, edit):
    edit("UPDATE records SET body = '[' WHERE seq = 2")
    with pytest.raises(LogError, match="Record 2 is damaged"):
        log.get("t0")
