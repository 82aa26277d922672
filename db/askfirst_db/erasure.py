"""Removes patients' words from the log, and says which removals the chain accounts for."""

import contextlib
import json
import time
from collections.abc import Iterator, Sequence
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Select, and_, select

from askfirst_db import chain, records, search
from askfirst_db.database import Database
from askfirst_db.entries import Filter
from askfirst_db.schema import details, followups, questions, turns

_BATCH = 5000
# SQLite's waiting writers look again this often, so a shorter pause could starve them.
_PAUSE = 0.1


def erase(database: Database, where: Filter) -> int:
    """Erase the text of the turns that match `where.conversation` and `where.before`."""
    has_text = turns.join(questions, questions.c.seq == turns.c.seq)
    kept = select(turns.c.seq).select_from(has_text).where(questions.c.text.is_not(None))
    matches = and_(*search.conditions(where, database.backend))
    with database.reading() as connection:
        kept = kept.where(turns.c.seq <= chain.head(connection)[0])
        copies = _copies(connection, kept, matches)
    before = where.before and records.microseconds(where.before)
    scope = {"conversation": where.conversation, "before": before, "copies": copies}
    # The record comes first, so that the log verifies wherever this is interrupted.
    with database.writing() as connection:
        chain.append(connection, [records.of_event("erasure", scope)], keep_text=False)
    # Then the copies, which could not be found again once the originals are gone.
    for start in range(0, len(copies), _BATCH):
        _blank(database, copies[start : start + _BATCH])
    erased, last = len(copies), 0
    while True:
        with database.reading() as connection:
            batch = kept.where(matches, turns.c.seq > last).order_by(turns.c.seq).limit(_BATCH)
            seqs = connection.scalars(batch).all()
        _blank(database, seqs)
        erased += len(seqs)
        if len(seqs) < _BATCH:
            database.scrub()
            return erased
        last = seqs[-1]


def _blank(database: Database, seqs: Sequence[int]) -> None:
    following = select(followups.c.seq).where(followups.c.turn.in_(seqs))
    with database.writing() as connection:
        # Not DELETE: SQLite would then move the neighbours, and leave copies of their text
        # that a later erasure could not find.
        for table, owned in ((questions, seqs), (details, seqs), (details, following)):
            connection.execute(table.update().where(table.c.seq.in_(owned)).values(text=None))
    if len(seqs) == _BATCH:
        time.sleep(_PAUSE)


def _copies(connection: Connection, kept: Select[Any], matches: ColumnElement[bool]) -> list[int]:
    """The turns that do not match, but whose history holds a message of one that does.

    An app that names no conversation gets a new id at every turn. So a message counts as a copy
    under another id too, unless a turn that stays shows that someone else typed the same.
    """
    texts: set[int] = set()
    said_in: set[int] = set()
    for _, conversation, said in _messages(connection, kept.where(matches)):
        texts.update(map(hash, said))
        said_in.update(hash((conversation, text)) for text in said)
    if not texts:
        return []
    copies: list[int] = []
    typed_again: set[str] = set()
    for seq, conversation, said in _messages(connection, kept.where(~matches)):
        history = [text for text in said[:-1] if hash(text) in texts]
        if any(hash((conversation, t)) in said_in or t not in typed_again for t in history):
            copies.append(seq)
        typed_again.update(text for text in said[-1:] if hash(text) in texts)
    return copies


def _messages(connection: Connection, query: Select[Any]) -> Iterator[tuple[int, str, list[str]]]:
    """Each turn's place, conversation and user messages, the oldest turn first."""
    query = query.join(details, details.c.seq == turns.c.seq).order_by(turns.c.seq)
    query = query.add_columns(turns.c.conversation, details.c.text)
    with connection.execute(query, execution_options={"yield_per": 200}) as rows:
        for seq, conversation, raw in cast("Iterator[Any]", rows):
            try:
                messages = json.loads(raw)["messages"]
                said = [message["content"] for message in messages if message["role"] == "user"]
            except (ValueError, TypeError, KeyError):
                continue  # a damaged row must not keep the others from being erased
            yield seq, conversation, said


class Erasures:
    """The erasures on record."""

    def __init__(self, connection: Connection) -> None:
        self._scopes: dict[str | None, list[tuple[int, int | None]]] = {}
        self._copies: set[int] = set()
        for seq, raw in search.bodies(connection, "erasure"):
            # A damaged record excuses nothing.
            with contextlib.suppress(ValueError, TypeError, KeyError):
                body = json.loads(raw)
                before = body["before"] and int(body["before"])
                self._scopes.setdefault(body["conversation"], []).append((seq, before))
                self._copies.update(turn for turn in body.get("copies", ()) if turn < seq)

    def cover(self, turn: int, conversation: str, logged: int) -> bool:
        return turn in self._copies or any(
            turn < seq and (before is None or logged < before)
            for scope in (conversation, None)
            for seq, before in self._scopes.get(scope, ())
        )
