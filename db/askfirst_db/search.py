"""Finds turns, and loads them with what followed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, exists, select, union_all

from askfirst_db.database import Backend
from askfirst_db.entries import Entry, Filter
from askfirst_db.records import DAY, microseconds, to_entry
from askfirst_db.schema import details, followups, questions, records, turns


def conditions(where: Filter, backend: Backend) -> list[ColumnElement[bool]]:
    """The filter as conditions on `turns`."""
    found: list[ColumnElement[bool]] = [
        turns.c[name] == value
        for name in ("decision", "conversation", "turn_id")
        if (value := getattr(where, name)) is not None
    ]
    # Whole days are compared as days, which the overview's index holds.
    if where.since is not None:
        start = microseconds(where.since)
        found.append(turns.c.time >= start if start % DAY else turns.c.day >= start // DAY)
    if where.before is not None:
        end = microseconds(where.before)
        found.append(turns.c.time < end if end % DAY else turns.c.day < end // DAY)
    if where.min_score is not None:
        found.append(turns.c.au_score >= where.min_score)
    if where.max_score is not None:
        found.append(turns.c.au_score <= where.max_score)
    if where.model:
        found.append(backend.contains(turns.c.models, where.model))
    if where.text:
        matches = backend.contains(questions.c.text, where.text)
        found.append(exists().where(questions.c.seq == turns.c.seq, matches))
    if where.helpful is not None:
        thumb = followups.c.value == ("up" if where.helpful else "down")
        found.append(turns.c.seq.in_(_followed("feedback").where(thumb, is_latest())))
    if where.reviewed is not None:
        review = _followed("review")
        unreviewed = ~review.where(followups.c.turn == turns.c.seq).exists()
        found.append(turns.c.seq.in_(review) if where.reviewed else unreviewed)
    return found


def is_latest() -> ColumnElement[bool]:
    """Whether no later follow-up of the same kind has replaced this one."""
    later, this = followups.alias(), followups.c
    return ~exists().where(
        later.c.turn == this.turn, later.c.kind == this.kind, later.c.seq > this.seq
    )


def load(connection: Connection, seqs: Sequence[int]) -> list[Entry]:
    owners = union_all(
        select(turns.c.seq.label("turn"), turns.c.seq).where(turns.c.seq.in_(seqs)),
        select(followups.c.turn, followups.c.seq).where(followups.c.turn.in_(seqs)),
    ).subquery()
    query = (
        select(owners.c.turn, records.c.kind, records.c.body, details.c.text, questions.c.text)
        .join_from(owners, records, records.c.seq == owners.c.seq)
        .outerjoin(details, details.c.seq == owners.c.seq)
        .outerjoin(questions, questions.c.seq == owners.c.seq)
        .order_by(owners.c.seq)
    )
    stored: dict[int, list[Any]] = defaultdict(list)
    for turn, *row in connection.execute(query):
        stored[turn].append(row)
    return [to_entry(seq, stored[seq]) for seq in seqs]


def bodies(connection: Connection, kind: str) -> list[tuple[int, str]]:
    """Every record of a rare kind, oldest first."""
    query = select(records.c.seq, records.c.body).where(records.c.kind == kind)
    return [(seq, body) for seq, body in connection.execute(query.order_by(records.c.seq))]


def _followed(kind: str) -> Select[Any]:
    return select(followups.c.turn).where(followups.c.kind == kind).correlate(turns)
