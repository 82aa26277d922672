import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from db.postgres import PASSWORD
from db.traffic import make_turn
from sqlalchemy import event, inspect, text

from askfirst_db import AuditLog, LogError, schema


def contents(folder):
    return {
        f.name: (f.read_bytes(), f.stat().st_mode) for f in folder.iterdir() if "-shm" not in f.name
    }


def test_the_migrations_build_the_schema(log, engine):
    with engine.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


@pytest.mark.skipif(sys.platform != "linux", reason="sets the data folder as Linux does")
def test_the_default_log_is_its_owners_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with AuditLog() as log:
        log.record(make_turn(1))
        modes = [file.stat().st_mode & 0o777 for file in (tmp_path / "askfirst").iterdir()]
        assert modes == [0o600] * 3


def test_a_newer_log_is_refused_untouched(target, engine, tmp_path):
    AuditLog(target).close()
    with engine.begin() as connection:
        connection.execute(text("UPDATE askfirst_version SET version_num = '9999'"))
    before = contents(tmp_path)
    with pytest.raises(LogError, match="newer askfirst"):
        AuditLog(target)
    assert contents(tmp_path) == before


def test_another_programs_database_is_refused_untouched(target, engine, tmp_path):
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE patients (name TEXT)"))
    before = contents(tmp_path)
    with pytest.raises(LogError, match="another program"):
        AuditLog(target)
    assert (contents(tmp_path), inspect(engine).get_table_names()) == (before, ["patients"])


@pytest.mark.parametrize("content", [b"x", b"a,b\n", b"notes " * 999, "left mid-write"])
def test_another_programs_file_is_refused_untouched(tmp_path, content):
    folder = tmp_path / "theirs"
    if isinstance(content, bytes):
        folder.mkdir()
        (folder / "file").write_bytes(content)
    else:
        (tmp_path / "live").mkdir()
        with closing(sqlite3.connect(tmp_path / "live" / "file")) as theirs:
            theirs.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
            shutil.copytree(tmp_path / "live", folder)
    before = contents(folder)
    with pytest.raises(LogError, match="another program"):
        AuditLog(folder / "file")
    assert contents(folder) == before


def test_a_reader_does_not_create_a_log(target, tmp_path):
    with pytest.raises(LogError, match=r"no audit log|Nothing has been written"):
        AuditLog(target, create=False)
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", [":memory:", "sqlite://", "mysql://a:hunter2@/c", "://a:hunter2"])
def test_an_unusable_target_is_one_line(name):
    with pytest.raises(LogError) as error:
        AuditLog(name)
    assert "hunter2" not in str(error.value)


def test_a_folder_or_a_deleted_file_is_one_line(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(LogError, match="not a file"):
            AuditLog(path)
    with AuditLog(f"sqlite:///{tmp_path}/log") as log:
        (tmp_path / "log").unlink()
        with pytest.raises(LogError, match="moved or deleted"):
            log.record(make_turn(1))


def test_a_locked_log_fails_and_recovers(target, engine):
    lock = "BEGIN IMMEDIATE" if isinstance(target, Path) else "LOCK TABLE records"
    AuditLog(target).close()
    with AuditLog(target, timeout=0.05) as log:
        with engine.connect() as other:
            other.execute(text(lock))
            with pytest.raises(LogError, match="locked"):
                log.record(make_turn(1))
        log.record(make_turn(1))
        assert log.verify().records == 1


@pytest.mark.parametrize(
    ("pragma", "message"), [("max_page_count = 1", "disk is full"), ("query_only = 1", "read-only")]
)
def test_a_full_or_read_only_log_fails_and_recovers(tmp_path, pragma, message):
    turn = make_turn(1, text="private " * 9999)
    with AuditLog(tmp_path / "log") as log:
        engine = log._database.backend.engine
        event.listen(engine, "checkout", lambda raw, *_: raw.execute(f"PRAGMA {pragma}"), once=True)
        with pytest.raises(LogError, match=message) as error:
            log.record(turn)
        assert "private" not in str(error.value)
        log.record(turn)
        assert (log.verify().records, log.verify().fault) == (1, None)


def test_a_dead_server_fails_and_recovers(postgres):
    with AuditLog(postgres.new_database()) as log:
        log.record(make_turn(1))
        postgres.stop()
        try:
            with pytest.raises(LogError, match="cannot be reached") as error:
                log.record(make_turn(2))
        finally:
            postgres.start()
        assert PASSWORD not in str(error.value)
        log.record(make_turn(2))
        assert log.verify().records == 2


def test_a_missing_driver_names_the_extra(postgres):
    script = (
        "import sys, askfirst_db; sys.modules['psycopg'] = None; askfirst_db.AuditLog(sys.argv[1])"
    )
    command = [sys.executable, "-c", script, postgres.url("postgres")]
    assert "askfirst[postgres]" in subprocess.run(command, capture_output=True, text=True).stderr
