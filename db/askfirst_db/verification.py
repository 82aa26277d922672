"""Checks the chain, the text that it seals and the indexes that queries read, in one pass."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, func, select

from askfirst_db import chain
from askfirst_db.erasure import Erasures
from askfirst_db.errors import LogError
from askfirst_db.records import index_row
from askfirst_db.schema import details, followups, questions, records, turns

Problem = Literal[
    "changed", "removed", "put in", "text changed", "text removed", "index changed", "rebuilt"
]
Fault = tuple[int, Problem]

_INDEXED = [*turns.c, *followups.c][1:]
_NAMES = [column.name for column in _INDEXED]
_OWNER = turns.alias()
_ROWS = (
    select(*records.c, details.c.text, questions.c.text, _OWNER.c.conversation, _OWNER.c.time)
    .add_columns(*_INDEXED)
    .outerjoin_from(records, details, details.c.seq == records.c.seq)
    .outerjoin(questions, questions.c.seq == records.c.seq)
    .outerjoin(turns, turns.c.seq == records.c.seq)
    .outerjoin(followups, followups.c.seq == records.c.seq)
    .outerjoin(_OWNER, _OWNER.c.seq == followups.c.turn)
    .order_by(records.c.seq)
)


@dataclass(frozen=True)
class Verification:
    records: int
    """How many records held before the first fault, or in all."""
    head: str
    """The last of them, as COUNT:HASH. Keep it elsewhere, and pass it to a later check."""
    fault: Fault | None
    """The first record that does not hold, and what happened to it."""


def verify(connection: Connection, saved_head: str | None) -> Verification:
    saved_seq, saved_hash = _parse(saved_head) if saved_head else (0, chain.GENESIS)
    erasures = Erasures(connection)
    count, previous = 0, chain.GENESIS
    fault: Fault | None = None
    with connection.execute(_ROWS, execution_options={"yield_per": 200}) as rows:
        for row in rows:
            seq, kind, body, digest = row[:4]
            if seq != count + 1:
                fault = (count + 1, "removed") if seq > count else (seq, "put in")
            elif chain.link(previous, kind, body) != digest:
                fault = _broken_link(connection, seq)
            elif seq == saved_seq and digest != saved_hash:
                fault = (seq, "rebuilt")
            elif problem := _check_contents(row, erasures):
                fault = (seq, problem)
            if fault:
                break
            count, previous = seq, digest
    fault = fault or _beyond_the_chain(connection, count)
    if not fault and count < saved_seq:
        fault = (count + 1, "removed")
    return Verification(count, f"{count}:{previous}", fault)


def _check_contents(row: Sequence[Any], erasures: Erasures) -> Problem | None:
    seq, kind, raw, _, private, question, conversation, logged, *indexed = row
    try:
        body = json.loads(raw)
        expected = index_row(kind, body) or {}
        sealed = body.get("seal")
    except (ValueError, TypeError, KeyError, AttributeError):
        return "changed"
    if "turn" in expected:
        expected["seq"] = seq
    if indexed != [expected.get(name) for name in _NAMES]:
        return "index changed"
    if private is not None or question is not None:
        return None if chain.seal(str(private), question) == sealed else "text changed"
    if sealed is None:
        return None
    if kind == "turn":
        conversation, logged = body["conversation"], body["time"]
    return None if erasures.cover(body.get("turn", seq), conversation, logged) else "text removed"


def _broken_link(connection: Connection, seq: int) -> Fault:
    """A record was put in if its two neighbours link to each other."""
    nearby = select(records).where(records.c.seq.between(seq - 2, seq + 1))
    rows = {row.seq: row for row in connection.execute(nearby)}
    for suspect in (seq - 1, seq):
        before = rows[suspect - 1].hash if suspect - 1 in rows else chain.GENESIS
        after = rows.get(suspect + 1)
        if suspect and after and chain.link(before, after.kind, after.body) == after.hash:
            return suspect, "put in"
    return seq, "changed"


def _beyond_the_chain(connection: Connection, count: int) -> Fault | None:
    """Rows that belong to no record: what a careless cut of the tail leaves behind."""
    keys = [table.c.seq for table in (turns, followups, questions, details)]
    for seq in keys:
        if (first := connection.scalar(select(func.min(seq)))) is not None and first < 1:
            return first, "put in"
    for seq in keys:
        if connection.scalar(select(func.min(seq)).where(seq > count)) is not None:
            return count + 1, "removed"
    return None


def _parse(head: str) -> tuple[int, str]:
    if not (parts := re.fullmatch(r"(\d+):([0-9a-f]{64})", head.strip())):
        raise LogError("A head is COUNT:HASH, exactly as `askfirst audit verify` printed it.")
    return int(parts[1]), parts[2]
