"""The log on a PostgreSQL server, which several replicas can share."""

import math

from sqlalchemy import URL, ColumnElement, Connection, create_engine

from askfirst_db import migrate
from askfirst_db.errors import LogError

_WRITE_LOCK = int.from_bytes(b"askfirst")
_CAUSES = {
    "25006": "it is read-only",
    "42501": "this role lacks a privilege",
    "53100": "the disk is full",
    "55P03": "another program has it locked",
}
_UNREACHABLE = "the server cannot be reached, or refused the login or the database's name"


class PostgreSQL:
    # No part of the URL is shown: a password with an unescaped @ spills into the host.
    name = "the PostgreSQL audit log"

    def __init__(self, url: URL, timeout: float) -> None:
        self.timeout = timeout
        self._milliseconds = math.ceil(timeout * 1000)
        limits = {"connect_timeout": str(math.ceil(timeout)), "client_encoding": "utf8"}
        limits["tcp_user_timeout"] = str(self._milliseconds)
        url = url.set(drivername="postgresql+psycopg", query={**limits, **url.query})
        try:
            # Under a stricter level, a writer would see the head as it was before it got the lock.
            self.engine = create_engine(
                url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True
            )
        except ImportError:
            raise LogError(
                "PostgreSQL needs its driver: pip install 'askfirst[postgres]'."
            ) from None

    def revision(self, create: bool) -> str | None:
        with self.engine.connect() as connection:
            return migrate.revision(connection, self.name)

    def prepare(self) -> None:
        with self.engine.connect() as connection:
            if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
                raise LogError(f"Cannot use {self.name}: its encoding must be UTF8.")

    def begin(self, connection: Connection, *, write: bool) -> None:
        patience = f"SET LOCAL lock_timeout = {self._milliseconds}"
        if write:
            # A replica that hangs or vanishes with the lock must not stop the others for good.
            patience += "; SET LOCAL idle_in_transaction_session_timeout = '1min'"
            connection.exec_driver_sql(f"{patience}; SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
        else:
            # Compiling a query takes longer than any of ours saves by it.
            snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off"
            connection.exec_driver_sql(f"{snapshot}; {patience}")

    def scrub(self, connection: Connection) -> None:
        # A plain VACUUM frees the old rows' space without overwriting it.
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.exec_driver_sql(f"SET lock_timeout = {self._milliseconds}")
        files = "SELECT pg_relation_filenode('questions'), pg_relation_filenode('details')"
        before = connection.exec_driver_sql(files).one()
        connection.exec_driver_sql("VACUUM FULL questions, details")
        # For a role that does not own a table, the server only warns, and skips it.
        if set(before) & set(connection.exec_driver_sql(files).one()):
            raise LogError(
                f"The text is erased from the rows of {self.name}, but the server's files still "
                "hold it, since only the tables' owner may rewrite them. Erase again as that role."
            )

    def contains(self, column: ColumnElement[str], part: str) -> ColumnElement[bool]:
        return column.icontains(part, autoescape=True)

    def cause(self, error: BaseException) -> str:
        state = getattr(error, "sqlstate", None)
        if state is None:
            return _UNREACHABLE
        return _CAUSES.get(state, f"the server reports {type(error).__name__}")
