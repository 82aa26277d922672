"""The commands that need a model, and the loop from an auditor's reviews back to the profile."""

import importlib.metadata
import json
import random
import socket
import subprocess
import sys

import pytest
from models import SMALL, load, shrink_corpus
from random_models import make_tiny
from samples import CLEAR, URGENT, VAGUE, YES_NO, facts

from askfirst import Guard
from askfirst.data.examples import CORPUS, read_examples
from askfirst.profiles.profile import Profile
from askfirst_db import AuditLog, Review
from askfirst_ui.bench.baseline import Baseline, Trial
from askfirst_ui.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command in this process. Returns what it printed, or the line that it failed with."""
    monkeypatch.setenv("ASKFIRST_MODEL", SMALL)
    monkeypatch.setenv("ASKFIRST_DB", str(tmp_path / "audit.sqlite3"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["askfirst", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr().out
        return end.value.code or printed

    return run


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_ask_is_logged_and_replays_alike(run):
    (reply,) = rows(run("ask", VAGUE, "--json"))
    assert (reply["decision"], reply["prediction_set"]) == ("clarify", None)
    (logged,) = rows(run("audit", "export", "--format", "jsonl"))
    assert (logged["turn_id"], logged["reply"]) == (reply["turn_id"], reply["reply"])
    run("ask", YES_NO, "--alpha", 0.2, "--max-new-tokens", 2)
    assert run("audit", "replay", "--sets").startswith("2 turns replayed, 0 differ.")


def test_ask_gives_only_emergency_advice_when_the_log_cannot_be_opened(run, tmp_path):
    assert "may be an emergency" in run("ask", URGENT, "--db", tmp_path)
    assert "is not a file" in run("ask", CLEAR, "--db", tmp_path)


def test_the_version(run):
    assert run("--version").strip() == importlib.metadata.version("askfirst")


def test_score_keeps_the_order(run, tmp_path):
    given = [{"text": VAGUE}, {"messages": [{"role": "user", "content": URGENT}]}, {"text": CLEAR}]
    (path := tmp_path / "rows.json").write_text(json.dumps(given * 20))
    decisions = [row["decision"] for row in rows(run("score", path))]
    assert decisions == ["clarify", "escalate", "answer"] * 20


def test_score_keeps_ids_and_never_skips_a_record(run, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"```\nID;Text\n7;{VAGUE}\n;\n9;{CLEAR}\n```")
    assert [(r["row"], r["id"]) for r in rows(run("score", path))] == [(3, "7"), (5, "9")]
    (path := tmp_path / "rows.json").write_text(json.dumps([{"text": ""}, {"text": CLEAR}]))
    assert "row 1: It has no text" in run("score", path)


def test_calibrate_reads_a_sheet_as_people_save_it(run, tmp_path, caplog):
    lines = [f"Is {n} even?;{'No' if n % 2 else 'YES '}" for n in range(6)] + [";", "Is it?;"]
    text = "\r\n".join(["Our questions;", "", " Question ;ANSWER", *lines])
    (path := tmp_path / "ours.csv").write_text(text, "utf-8-sig")
    run("calibrate", path, "--profile", tmp_path / "ours")
    kept = Profile.load(tmp_path / "ours").manifest.calibrations["(local, 8bit)"]["yes_no"]
    assert kept.scores.truths == [0, 1] * 3
    assert "Left out 1 of 7 rows, which have no answer" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", " "], "empty"),
        (["ask", "x" * 20_000], "limit is 16,000"),
        (["ask", "hi", "--model", "./no/such/model"], "neither a folder nor a hub name"),
        (["ask", "hi", "--alpha", "2"], "Setting alpha"),
        (["score", "missing.csv"], "No such file"),
        (["fit", "--alone"], "needs a file"),
        (["chat", "--host", "0.0.0.0"], "needs a login"),
    ],
    ids=range(7),
)
def test_a_mistake_gets_one_line(run, arguments, cause):
    line = run(*arguments)
    assert line.startswith("askfirst: ")
    assert cause in line
    assert "\n" not in line


def test_the_chats_waiver_does_not_open_the_audit_page(run, monkeypatch, tmp_path):
    AuditLog(tmp_path / "audit.sqlite3").close()
    monkeypatch.setenv("ASKFIRST_PUBLIC_WITHOUT_LOGIN", "true")
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    assert "needs a login" in run("audit", "serve", "--host", "0.0.0.0")


def test_a_busy_port_gets_one_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is busy" in run("chat", "--port", taken.getsockname()[1])


def test_the_command_line_starts_without_torch():
    code = "import sys, askfirst_ui.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_bench_times_every_interface(run, tmp_path, monkeypatch):
    shrink_corpus(tmp_path / "corpus", monkeypatch)
    monkeypatch.setenv("ASKFIRST_MODEL", str(make_tiny(tmp_path / "model", "llama")))
    Guard.from_pretrained(audit=False)  # so that it is fitted on the small corpus
    command = [sys.executable, "-c", "from askfirst_ui.cli import main; main()", "bench"]
    report = json.loads(subprocess.check_output([*command, "--runs=1", "--messages=3", "--json"]))
    interfaces = {row["measure"].split(",")[0] for row in report["results"]}
    assert interfaces == {
        "assess",
        "score",
        "stream",
        "decoding",
        "invoke",
        "batch of 8",
        "web chat",
    }
    for row in report["results"]:
        assert row["speedup"] == row["baseline_median"] / row["median"] > 0
    assert set(report["peak_bytes"]) == {"gate alone", "whole guard"}
    assert min(report["peak_bytes"].values()) > 10**8


def test_the_baseline_takes_the_fastest_dtype_for_each_piece_of_work(tiny_model):
    baseline, used = Baseline(load(tiny_model)), []
    half, single = (trial.network for trial in baseline._trials)
    baseline._trials = [Trial(half, reading=4, writing=10), Trial(single, reading=1, writing=20)]
    for network in (half, single):
        network.register_forward_hook(lambda module, *_: used.append(module.dtype))
    baseline.generate([100] * 9, 2)
    baseline.generate([100], 3)
    assert used == [single.dtype] * 2 + [half.dtype] * 3


def test_a_deployment_learns_from_its_reviews(run, tmp_path):
    short = [e for e in read_examples(CORPUS / "gate") if len(e.messages) == 1 and len(e.stem) < 50]
    chance = random.Random(0)
    # This clinic's auditor draws the line the other way round, which only a new fit can learn.
    flipped = {"clear": "vague", "vague": "clear"}
    examples = chance.sample([e for e in short if e.label in flipped], 80)
    with AuditLog(tmp_path / "audit.sqlite3") as log:
        guard = Guard.from_pretrained(audit=log, answer=lambda _: "Fine.")
        replies = guard.batch([e.stem for e in examples] + [f"Is {n} even?" for n in range(24)])
        reviews = [Review(right=False, label=flipped[e.label]) for e in examples]
        reviews += [Review(right=False, answer="no" if n % 2 else "yes") for n in range(24)]
        for reply, review in zip(replies, reviews, strict=True):
            log.review(facts(reply)["turn_id"], review)
    (path := tmp_path / "reviews.jsonl").write_text(run("audit", "export", "--format", "reviews"))

    folder = tmp_path / "clinic"
    fit = "fit", path, "--alone", "--deepest", 20, "--profile", folder
    printed = run(*fit)
    assert "Before and after" in printed
    assert "the old one is kept" in printed  # it is worse on the package's rows
    assert Profile.load(folder).id("") == guard.profile.id("")
    assert "urgency" in run(*fit, "--force")
    assert "yes_no" in run("calibrate", path, "--profile", folder)
    manifest = Profile.load(folder).manifest
    assert manifest.validation["au"].rows == 80
    assert list(manifest.layer_aurocs) == list(range(1, 21))
    assert (
        sorted(manifest.calibrations["(local, 8bit)"]["yes_no"].scores.truths)
        == [0] * 12 + [1] * 12
    )
    changed = rows(run("audit", "replay", "--profile", folder, "--json"))
    after = {row["turn_id"]: row["au_score"][1] for row in changed if "au_score" in row}
    learnt = [
        (after.get(facts(reply)["turn_id"], facts(reply)["au_score"]) > 0.5) == (e.label == "clear")
        for reply, e in zip(replies, examples, strict=False)
    ]
    assert sum(learnt) > 0.9 * len(learnt)
    assert ["clarify", "answer"] in [row.get("decision") for row in changed]
    assert Guard.from_pretrained(profile=folder, audit=False).assess(URGENT).decision == "escalate"
