"""`askfirst eval` and `rewrite`, from the command line to the files that they write."""

import base64
import csv
import json
import re
from xml.etree import ElementTree

import pytest
from exams import case, make_judge, perturbed, released, twins, write_rows
from models import SMALL
from openai_server import OpenAIServer
from typer.testing import CliRunner

from askfirst import InputError
from askfirst.backends.abilities import TRIAL
from askfirst.data.examples import read_examples
from askfirst.training import metrics
from askfirst_ui.cli import app


@pytest.fixture(autouse=True)
def _own_folder_and_few_resamples(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(metrics, "RESAMPLES", 10)


@pytest.fixture
def server():
    server = OpenAIServer()
    yield server
    server.shutdown()


def askfirst(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def tables(folder):
    content = json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)
    return {table["name"]: table["rows"] for table in content["tables"]}


def test_ambiguity_compares_every_method_and_removes_the_leak(tiny_model, tmp_path):
    for name, numbers in {"a/train": (0, 9), "b/train": (9, 18), "a/test": (18, 26)}.items():
        write_rows(tmp_path / "bench" / name / "rows.jsonl", released(range(*numbers)))
    printed = askfirst(
        *("eval", "ambiguity", "bench", "--model", tiny_model, "--no-gate", "--leak"),
        *("--baseline-limit", 1, "--samples", 2, "--sample-tokens", 2),
        *("--nli-model", make_judge(tmp_path / "nli")),
    )
    found = tables(out := tmp_path / "results/ambiguity")
    leaky, mended = (row["AUROC"] for row in found["leak"])
    assert leaky > 0.95
    assert mended == 0.5
    assert {row["AUROC"] for row in found["methods"] + found["transfer"]} == {0.5}
    assert [row["n"] for row in found["baselines"] if row["Brier"] is not None] == [2] * 9
    assert len(found["latency"]) == 7
    assert "Semantic entropy" in printed
    assert (out / "report.html").read_text().count("<img") == 4
    assert not any("halos" in file.read_text() for file in out.iterdir())


def test_clarify_uses_the_chats_own_gate(guard, tmp_path):
    file = write_rows(tmp_path / "exam.jsonl", twins([0]))
    scores = [guard.assess(example.messages).au_score for example in read_examples(file)]
    cases = write_rows(tmp_path / "cases.jsonl", [case(0)])
    askfirst(
        "eval", "clarify", file, "--cases", cases, "--model", SMALL, "--threshold", sum(scores) / 2
    )
    found = tables(tmp_path / "results/clarify")
    (gate,) = (row for row in found["twins"] if row["Method"] == "Chat gate")
    assert [gate["Clear stopped"], gate["Vague flagged"]] == [s == max(scores) for s in scores]
    assert [row["Cases"] for row in found["dialogues"]] == [1, 1, 1]


def test_abstention_on_a_server_and_a_users_text_stays_text(server, tmp_path):
    level = "=1+1<script>$\\x$\x1b[31m[/]"
    rows = [row | {"difficulty": level} for row in perturbed(range(4))]
    printed = askfirst(
        *("eval", "abstention", write_rows(tmp_path / "exam.jsonl", rows), "--shots", 1),
        *("--cot", "on", "--answer-url", server.url, "--answer-model", "<b>big", "--out", "out"),
    )
    asked = [request for request in server.requests if request["messages"] != TRIAL]
    scored = [str(request["messages"]) for request in asked if request.get("logprobs")]
    assert len(scored) == len(asked) / 2 == 4 * 3
    assert all(text.count("Which drug") == 2 and "question: Yes" in text for text in scored)

    assert "\x1b[31m" not in printed
    with (tmp_path / "out/answers.csv").open(newline="") as file:
        assert list(csv.DictReader(file))[1]["Difficulty"].startswith("'=1+1<script>")
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<b>|https?:", page)
    images = [
        ElementTree.fromstring(base64.b64decode(i)) for i in re.findall('base64,(.*?)"', page)
    ]
    assert len(images) == 3


def test_rewrite_writes_twins(server, tmp_path):
    file = write_rows(tmp_path / "exam.jsonl", twins(range(5)))
    printed = askfirst(
        "rewrite", file, "--limit", 2, "--answer-url", server.url, "--answer-model", "big"
    )
    rows = [json.loads(line) for line in printed.splitlines()]
    assert [row["label"] for row in rows] == ["clear", "vague"] * 2
    assert rows[1]["question"] == "Yes?"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval ambiguity exam.jsonl --leak", "needs CV-MedBench"),
        ("eval ambiguity cases.jsonl", "needs rows labelled"),
        ("eval clarify", "Name a file"),
        ("eval clarify --cases exam.jsonl", "no row with facts"),
        ("eval clarify --cases cases.jsonl --no-gate", "needs the gate"),
        ("eval abstention exam.jsonl --shots 9", "too few"),
        ("rewrite exam.jsonl --kind perturbed --kind omission", "make them apart"),
    ],
)
def test_mistakes_are_named_before_a_model_loads(arguments, message, tmp_path):
    write_rows(tmp_path / "exam.jsonl", twins(range(3)))
    write_rows(tmp_path / "cases.jsonl", [case(0)])
    with pytest.raises(InputError, match=message):
        askfirst(*arguments.split(), "--model", "/no/such/model")
