import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from db.traffic import fill, make_turn
from typer.testing import CliRunner

from askfirst.errors import InputError
from askfirst_db import AuditLog, Review
from askfirst_ui.commands.audit import app


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKFIRST_DB", str(tmp_path / "log"))
    monkeypatch.setenv("COLUMNS", "120")
    with AuditLog(tmp_path / "log") as log:
        fill(log, 60)
        yield log


def audit(*arguments, code=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def rows(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in audit(*arguments).splitlines()]


def test_every_command_takes_the_same_filters(log):
    flags = ["--since", "2026-03-02", "--until", "2026-03-02", "--decision", "clarify"]
    flags += ["--min-score", "0.6", "--text", "rash", "--model", "smol"]
    day = map(make_turn, range(24, 48))
    wanted = [t.turn_id for t in day if t.decision == "clarify" and t.au_score >= 0.6]
    assert len(wanted) > 2
    assert [row["turn_id"] for row in rows("export", "--format", "jsonl", *flags)] == wanted
    assert [row["turn_id"] for row in rows("show", "--json", *flags)] == wanted
    assert [row["turn_id"] for row in rows("list", "--json", *flags)] == wanted[::-1]
    assert rows("stats", "--json", *flags)[0]["decisions"] == {"clarify": len(wanted)}
    assert f"clarify: {len(wanted)}" in audit("stats", *flags)
    assert f" {wanted[-3]}\n" in audit("list", "--limit", "2", "--page", "2", *flags)


def test_show_explains_a_turn_or_a_conversation_and_prints_text_as_text(log):
    log.record(make_turn(99, au_score=0.875, text="[/bold] \x1b[2J \0 \ud800", conversation="c0"))
    for output in (audit("show", "t99"), audit("list")):
        assert r"[/bold] \x1b[2J \x00 \ud800" in output
    assert "0.875, threshold 0.5" in audit("show", "t99")
    assert audit("show", "c0").count("Decision") == 4


@pytest.mark.parametrize(
    "arguments",
    [
        ["show", "nobody"],
        ["show"],
        ["list", "--since", "yesterday"],
        ["list", "--until", "9999-12-31"],
        ["list", "--decision", "maybe"],
        ["list", "--min-score", "nan"],
        ["erase"],
        ["erase", "--conversation", "typo"],
    ],
)
def test_mistakes_are_input_errors(log, arguments):
    with pytest.raises(InputError):
        audit(*arguments)


def test_exported_text_cannot_run_as_a_formula(log):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \n=1", "\uff1d1"]
    for number, text in enumerate([*texts, 'a,"b"\n;=1 \ud800'], 100):
        log.record(make_turn(number, text=text, conversation="=x", cutoff=float("inf")))
    output = audit("export", "--format", "csv", "--conversation", "=x")
    table = list(csv.DictReader(io.StringIO(output)))
    assert [row["text"] for row in table] == [*(f"'{t}" for t in texts), 'a,"b"\n;=1 \\ud800']
    assert table[0]["conversation"] == "'=x"
    assert [row["text"] for row in rows("export", "--conversation", "=x")][:-1] == texts


def test_reviews_export_as_rows_to_learn_from(log):
    log.review("t0", Review(right=False, label="clear"))
    log.review("t3", Review(right=False, label="vague", missing=["age"]))
    log.review("t4", Review(right=True, answer="B"))
    log.review("t5", Review(right=False, note="Neither a label nor an answer"))
    assert audit("erase", "--conversation", "c0") == "Erased the text of 3 turns.\n"
    assert rows("export", "--format", "reviews") == [
        {"messages": make_turn(3).messages, "label": "vague", "missing": ["age"]},
        {"messages": make_turn(4).messages, "answer": "B"},
    ]


def test_verify_prints_a_head_that_outlives_an_erasure_and_names_a_change(log, tmp_path):
    head = audit("verify").split()[-1]
    assert audit("erase", "--before", "2026-03-02") == "Erased the text of 24 turns.\n"
    assert rows("show", "t0", "--json")[0]["text"] is None
    assert "whole: 122 records" in audit("verify", "--head", head)
    with closing(sqlite3.connect(tmp_path / "log")) as other, other:
        other.execute("UPDATE questions SET text = CAST(x'ff' AS TEXT) WHERE seq = 100")
    assert audit("verify", code=1) == "The text of record 100 was changed.\n"


def test_a_missing_log_is_one_line_and_loads_nothing_heavy(tmp_path):
    script = """
import sys
from askfirst_ui.cli import main
assert "sqlalchemy" not in sys.modules
try:
    main()
finally:
    assert not {"torch", "gradio", "alembic"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, "audit", "list", "--db", tmp_path / "log"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stderr == f"askfirst: There is no audit log at {tmp_path / 'log'}.\n"
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
