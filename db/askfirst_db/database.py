"""Opens a log, hands out transactions, and turns every failure into a `LogError`."""

import os
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path
from sqlalchemy import Connection, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from askfirst_db import migrate
from askfirst_db.errors import LogError
from askfirst_db.postgresql import PostgreSQL
from askfirst_db.schema import REVISION
from askfirst_db.sqlite import SQLite

Backend = SQLite | PostgreSQL

# Taken for a path, one of these would become a file that is named after the password.
_SERVER_STRING = re.compile(
    r"(?i)(^|[\s;])(host(addr)?|server|port|dbname|database|user|password|service|sslmode)\s*="
    r"|^\s*postgres(ql)?(\+\w+)?:"
)


class Database:
    def __init__(self, target: str | Path | None, *, create: bool, timeout: float) -> None:
        self.backend = _backend(target, timeout)
        # Threads queue here, because SQLite's own wait is a sleep that favours newcomers.
        self._writer = threading.Lock()
        try:
            self._open(create)
        except LogError:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view of the log."""
        with self._explained(), self.backend.engine.connect() as connection:
            self.backend.begin(connection, write=False)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """The only writer, in any process. What it wrote is durable when the block ends."""
        if not self._writer.acquire(timeout=self.backend.timeout):
            raise LogError(f"Cannot use {self.backend.name}: it is locked.")
        try:
            with self._explained(), self.backend.engine.begin() as connection:
                self.backend.begin(connection, write=True)
                yield connection
        finally:
            self._writer.release()

    def scrub(self) -> None:
        """Remove the copies of erased text that the database keeps on disk."""
        with self._explained(), self.backend.engine.connect() as connection:
            self.backend.scrub(connection)

    def close(self) -> None:
        self.backend.engine.dispose()

    def _open(self, create: bool) -> None:
        with self._explained():
            found = self.backend.revision(create)
            if found == REVISION:
                return
            if found is None and not create:
                raise LogError(f"Nothing has been written to {self.backend.name} yet.")
            self.backend.prepare()
        with self.writing() as connection:
            # Another process may have got here first.
            if migrate.revision(connection, self.backend.name) != REVISION:
                migrate.upgrade(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        # Drivers' own messages can quote the row, so none is passed on.
        try:
            yield
        except (SQLAlchemyError, sqlite3.Error) as error:
            # A connection that was opened read-only stays so after the file is put right.
            self.close()
            cause = self.backend.cause(getattr(error, "orig", None) or error)
            raise LogError(f"Cannot use {self.backend.name}: {cause}.") from None
        except OSError as error:
            raise LogError(f"Cannot use {self.backend.name}: {error.strerror}.") from None


def _backend(target: str | Path | None, timeout: float) -> Backend:
    if target is None:
        default = user_data_path("askfirst", appauthor=False) / "audit.sqlite3"
        target = os.environ.get("ASKFIRST_DB") or default
    if isinstance(target, str) and "://" in target:
        try:
            url = make_url(target)
        except (ArgumentError, ValueError):
            raise LogError("The audit log's URL cannot be parsed.") from None
        if url.get_backend_name() in ("postgresql", "postgres"):
            return PostgreSQL(url, timeout)
        if url.get_backend_name() != "sqlite":
            raise LogError("The audit log's URL must start with sqlite:// or postgresql://.")
        target = url.database or ""
    if _SERVER_STRING.search(str(target)):
        raise LogError("Write the audit log's server as postgresql://USER:PASSWORD@HOST/NAME.")
    if target in ("", ":memory:"):
        raise LogError("The audit log needs a file: in memory it would not be durable.")
    return SQLite(Path(target), timeout)
