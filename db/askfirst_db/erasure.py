"""Removes patients' words from the log, and says which removals the chain accounts for."""

import contextlib
import json
import time

from sqlalchemy import Connection, select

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
    pending = select(turns.c.seq).select_from(has_text).where(questions.c.text.is_not(None))
    pending = pending.where(*search.conditions(where, database.backend))
    before = where.before and records.microseconds(where.before)
    record = records.of_event("erasure", {"conversation": where.conversation, "before": before})
    # The record comes first, so that the log verifies wherever this is interrupted.
    with database.writing() as connection:
        pending = pending.where(turns.c.seq <= chain.head(connection)[0])
        chain.append(connection, [record], keep_text=False)
    erased = last = 0
    while True:
        with database.reading() as connection:
            batch = pending.where(turns.c.seq > last).order_by(turns.c.seq).limit(_BATCH)
            seqs = connection.scalars(batch).all()
        following = select(followups.c.seq).where(followups.c.turn.in_(seqs))
        with database.writing() as connection:
            # Not DELETE: SQLite would then move the neighbours, and leave copies of their text
            # that a later erasure could not find.
            for table, owned in ((questions, seqs), (details, seqs), (details, following)):
                connection.execute(table.update().where(table.c.seq.in_(owned)).values(text=None))
        erased += len(seqs)
        if len(seqs) < _BATCH:
            database.scrub()
            return erased
        last = seqs[-1]
        time.sleep(_PAUSE)


class Erasures:
    """The erasures on record."""

    def __init__(self, connection: Connection) -> None:
        self._scopes: dict[str | None, list[tuple[int, int | None]]] = {}
        for seq, raw in search.bodies(connection, "erasure"):
            # A damaged record excuses nothing.
            with contextlib.suppress(ValueError, TypeError, KeyError):
                body = json.loads(raw)
                before = body["before"] and int(body["before"])
                self._scopes.setdefault(body["conversation"], []).append((seq, before))

    def cover(self, turn: int, conversation: str, logged: int) -> bool:
        return any(
            turn < seq and (before is None or logged < before)
            for scope in (conversation, None)
            for seq, before in self._scopes.get(scope, ())
        )
