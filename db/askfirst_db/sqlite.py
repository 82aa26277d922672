"""The log as one SQLite file."""

import contextlib
import sqlite3
import time
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Engine, QueuePool, create_engine

from askfirst_db import migrate
from askfirst_db.errors import LogError

_CAUSES = {
    "BUSY": "another program has it locked",
    "CANTOPEN": "it cannot be opened; check that you may write to it and its folder",
    "CORRUPT": "the file is damaged",
    "FULL": "the disk is full",
    "IOERR": "the disk failed or is full",
    "NOTADB": "it holds another program's data",
    "READONLY": "it is read-only",
}


class SQLite:
    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path.expanduser().absolute()
        self.name = f"the audit log {self.path}"
        self.timeout = timeout
        self.engine = self._engine("rw")

    def revision(self, create: bool) -> str | None:
        if not self.path.exists():
            if not create:
                raise LogError(f"There is no audit log at {self.path}.")
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
        if not self.path.is_file():
            raise LogError(f"Cannot use {self.name}: it is not a file.")
        # The file may be a stranger's. A writer would fold a write-ahead log into it on closing,
        # and a reader would leave a new one behind.
        probe = self._engine("ro" if Path(f"{self.path}-wal").exists() else "rw")
        try:
            with probe.connect() as connection:
                self.begin(connection, write=False)
                found = migrate.revision(connection, self.name)
        finally:
            probe.dispose()
        # SQLite takes a file of one byte for an empty database.
        if found is None and self.path.stat().st_size == 1:
            raise LogError(f"Cannot use {self.name}: {_CAUSES['NOTADB']}.")
        return found

    def prepare(self) -> None:
        # SQLite gives the write-ahead log the mode of the main file.
        self.path.chmod(0o600)
        deadline = time.monotonic() + self.timeout
        with contextlib.closing(self._connect("rw")) as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    # This one statement does not wait for other processes by itself.
                    if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def begin(self, connection: Connection, *, write: bool) -> None:
        if write and not self.path.exists():
            # An open file takes writes after it is deleted, and they would be lost.
            raise LogError(f"Cannot use {self.name}: it has been moved or deleted.")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def scrub(self, connection: Connection) -> None:
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise LogError(
                f"The text is erased from {self.name}, but a reader keeps its old pages on the "
                "disk. Erase again when that reader is done."
            )

    def contains(self, column: ColumnElement[str], part: str) -> ColumnElement[bool]:
        if part.isascii():
            return column.contains(part, autoescape=True)
        # LIKE ignores case in ASCII only.
        cases = ({c, *(v for v in (c.lower(), c.upper()) if len(v) == 1)} for c in part)
        pattern = "".join(
            f"[{''.join(c)}]" if len(c) > 1 or c & {*"*?["} else c.pop() for c in cases
        )
        return column.bool_op("GLOB")(f"*{pattern}*")

    def cause(self, error: BaseException) -> str:
        code = getattr(error, "sqlite_errorname", f"_{type(error).__name__}")
        return _CAUSES.get(code.split("_")[1], f"SQLite reports {code.lstrip('_')}")

    def _engine(self, mode: str) -> Engine:
        return create_engine(
            "sqlite://",
            creator=lambda: self._connect(mode),
            poolclass=QueuePool,
            max_overflow=-1,
            hide_parameters=True,
        )

    def _connect(self, mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}",
            uri=True,
            timeout=self.timeout,
            isolation_level=None,
            check_same_thread=False,
        )
        # Bytes that are not UTF-8 are damage for `verify` to name, not a reason to stop reading.
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        try:
            for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection
