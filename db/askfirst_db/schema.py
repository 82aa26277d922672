"""The tables. `records` is the chain; the rest are its erasable text and its indexes."""

import re

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

REVISION = "0001"
VERSION_TABLE = "askfirst_version"

_UNSTORABLE = re.compile("[\0\ud800-\udfff\ufdd0]")
_ESCAPED = re.compile("\ufdd0([\U000f0000-\U000fffff])")
_PRIVATE_PLANE = 0xF0000


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL and lone surrogates, which the databases refuse.

    Each becomes a noncharacter and a private-use character, which no search matches by accident.
    """

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or (value.isascii() and "\0" not in value):
            return value
        return _UNSTORABLE.sub(lambda m: "\ufdd0" + chr(_PRIVATE_PLANE + ord(m[0])), value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if not isinstance(value, str) or "\ufdd0" not in value:
            return value
        return _ESCAPED.sub(lambda m: chr(ord(m[1]) - _PRIVATE_PLANE), value)


def _seq() -> Column[int]:
    # SQLite orders a table by its key only if the key is spelled INTEGER.
    kind = BigInteger().with_variant(Integer, "sqlite")
    return Column("seq", kind, primary_key=True, autoincrement=False)


metadata = MetaData()

records = Table(
    "records",
    metadata,
    _seq(),
    Column("kind", Text, nullable=False, index=True),
    Column("body", Text, nullable=False),
    Column("hash", Text, nullable=False),
)

# Patients' words, set to NULL on erasure. Questions are apart so that a search reads only them.
questions = Table("questions", metadata, _seq(), Column("text", AnyText))
details = Table("details", metadata, _seq(), Column("text", AnyText))

# Narrow copies of what queries filter and count by. `verify` checks them against the records.
turns = Table(
    "turns",
    metadata,
    _seq(),
    Column("turn_id", AnyText, nullable=False, index=True, unique=True),
    Column("conversation", AnyText, nullable=False, index=True),
    Column("time", BigInteger, nullable=False),
    Column("day", Integer, nullable=False),
    Column("decision", AnyText, nullable=False),
    Column("au_score", Double),
    Column("au_bin", Integer),
    Column("set_size", Integer),
    Column("override", Boolean, nullable=False),
    Column("models", AnyText, nullable=False),
    Column("profile", AnyText, nullable=False),
    Index("ix_turns_overview", "day", "profile", "decision", "au_bin", "set_size", "override"),
)
followups = Table(
    "followups",
    metadata,
    _seq(),
    Column("turn", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("wait_ms", BigInteger),
    Index("ix_followups_turn", "turn", "kind", "value", "wait_ms"),
    Index("ix_followups_overview", "kind", "value", "wait_ms", "turn"),
)
