"""Appends records, each hashed together with the one before."""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Table, select

from askfirst_db import schema
from askfirst_db.errors import LogError
from askfirst_db.records import Json, Record, index_row

GENESIS = "0" * 64

_HEAD = select(schema.records.c.seq, schema.records.c.hash).order_by(schema.records.c.seq.desc())
_HEAD = _HEAD.limit(1)
_INSERTS = {table: table.insert() for table in schema.metadata.tables.values()}


def link(previous: str, kind: str, body: str) -> str:
    return _digest(f"{previous}\n{kind}\n{body}")


def seal(details: str, question: str | None) -> str:
    """Binds erasable text to the chain. The salt in `details` goes with it, so that the seal of
    an erased question cannot confirm a guess at it."""
    return _digest(f"{len(details)}\n{details}" + ("" if question is None else f"\n{question}"))


def head(connection: Connection) -> tuple[int, str]:
    row = connection.execute(_HEAD).first()
    return (row.seq, row.hash) if row else (0, GENESIS)


def append(connection: Connection, records: Iterable[Record], *, keep_text: bool) -> None:
    """Add to the chain. The caller holds the write lock."""
    seq, previous = head(connection)
    rows: dict[Table, list[Json]] = defaultdict(list)
    for record in records:
        seq += 1
        body = record.body
        if keep_text and record.details is not None:
            details = dump(record.details | {"salt": secrets.token_hex(16)}, ascii_only=False)
            body = body | {"seal": seal(details, record.question)}
            rows[schema.details].append({"seq": seq, "text": details})
            if record.question is not None:
                rows[schema.questions].append({"seq": seq, "text": record.question})
        text = dump(body)
        previous = link(previous, record.kind, text)
        rows[schema.records].append(
            {"seq": seq, "kind": record.kind, "body": text, "hash": previous}
        )
        # From the stored form, which is all that `verify` will have.
        if row := index_row(record.kind, json.loads(text)):
            table = schema.turns if record.kind == "turn" else schema.followups
            rows[table].append(row | {"seq": seq})
    for table, values in rows.items():
        connection.execute(_INSERTS[table], values)


def dump(value: Json, *, ascii_only: bool = True) -> str:
    return json.dumps(value, ensure_ascii=ascii_only, separators=(",", ":"), default=_plain)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise LogError(f"A {type(value).__name__} cannot be logged.")
    return value.tolist()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
