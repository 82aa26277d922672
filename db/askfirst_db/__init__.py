"""The audit log: append-only and hash-chained, on SQLite or PostgreSQL."""

from typing import TYPE_CHECKING, Any

from askfirst_db.entries import Entry, Filter, Review, Turn
from askfirst_db.errors import LogError

if TYPE_CHECKING:
    from askfirst_db.log import AuditLog

__all__ = ["AuditLog", "Entry", "Filter", "LogError", "Review", "Turn"]


def __getattr__(name: str) -> Any:
    # SQLAlchemy takes longer to import than `askfirst --help` takes to run.
    if name == "AuditLog":
        from askfirst_db.log import AuditLog

        return AuditLog
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
