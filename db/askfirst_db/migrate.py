"""Tells our logs from other databases, and brings older ones up to date."""

import threading
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from askfirst_db.errors import LogError
from askfirst_db.schema import REVISION, VERSION_TABLE

# Alembic keeps the running migration in module globals.
_ALEMBIC = threading.Lock()


def revision(connection: Connection, name: str) -> str | None:
    """The log's revision, or None for an empty database. Refuses what we must not write to."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    if VERSION_TABLE not in tables:
        raise LogError(f"Cannot use {name}: it holds another program's data.")
    found = str(connection.scalar(select(table(VERSION_TABLE, column("version_num")))))
    if not found.isdecimal() or int(found) > int(REVISION):
        raise LogError(f"Cannot use {name}: a newer askfirst wrote it. Upgrade askfirst.")
    return found


def upgrade(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    settings.set_main_option("script_location", scripts.replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(settings, "head")
