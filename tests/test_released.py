"""What users stored with a release opens whole. Files under released/ never change."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest
from models import SMALL
from samples import VAGUE, facts

from askfirst import Guard
from askfirst_db import AuditLog, export

HEADS = {"0.1": "16:dcc1bcdd698fdd7b4320b7e913b2ee4f4e303dcff950c9a1c34221c8ee925257"}


@pytest.fixture(params=HEADS)
def release(request):
    return Path(__file__).parent / "released" / request.param


@pytest.fixture
def exported(release):
    return [json.loads(line) for line in (release / "export.jsonl").read_text().splitlines()]


def test_a_log_reads_as_it_did_and_takes_new_turns(release, exported, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "log")) as database:
        database.executescript((release / "audit.sql").read_text("utf-8"))
    with AuditLog(tmp_path / "log") as log:
        for then, entry in zip(exported, log.turns(), strict=True):
            assert then.items() <= json.loads(export.json_line(export.flat(entry))).items()
        Guard.from_pretrained(SMALL, audit=log).invoke(VAGUE)
        assert log.stats().turns == len(exported) + 1
        assert log.verify(HEADS[release.name]).fault is None


@pytest.mark.parametrize("profile", ["0.1/profile", "profile-2"])
def test_a_profile_scores_as_it_did(release, exported, profile, tmp_path):
    with AuditLog(tmp_path / "log") as log:
        guard = Guard.from_pretrained(
            SMALL, profile=release.parent / profile, audit=log, alpha=0.2, max_new_tokens=1
        )
        for then in filter(lambda row: row["messages"], exported):
            now = log.get(facts(guard.invoke(then["messages"]))["turn_id"])
            assert now.decision == then["decision"]
            assert now.au_score == pytest.approx(then["au_score"], abs=0.02)
            assert now.cutoff == then["cutoff"]
