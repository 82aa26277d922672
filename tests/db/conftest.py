import os
from pathlib import Path

import pytest
from db.postgres import binaries, temporary_postgres
from sqlalchemy import NullPool, create_engine

from askfirst_db import AuditLog


@pytest.fixture(scope="session")
def postgres():
    if not binaries():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with temporary_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def target(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "audit.sqlite3"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def log(target):
    with AuditLog(target) as log:
        yield log


@pytest.fixture
def engine(target):
    """The database itself, behind the log's back."""
    url = f"sqlite:///{target}" if isinstance(target, Path) else target
    return create_engine(url, poolclass=NullPool)
