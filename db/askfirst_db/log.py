"""The audit log's public face."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, bindparam, exists, select
from sqlalchemy.exc import IntegrityError

from askfirst_db import chain, erasure, records, search, verification
from askfirst_db.database import Database
from askfirst_db.entries import Entry, Filter, Review, Status, Turn
from askfirst_db.errors import LogError
from askfirst_db.records import Json, Record
from askfirst_db.schema import followups, questions, turns
from askfirst_db.summary import Summary, summarize

ALL = Filter()
_BATCH = 500
_TURN_STATE = select(
    turns.c.seq,
    exists().where(questions.c.seq == turns.c.seq, questions.c.text.is_not(None)),
    select(followups.c.value)
    .where(followups.c.turn == turns.c.seq, followups.c.kind == "outcome")
    .order_by(followups.c.seq.desc())
    .limit(1)
    .scalar_subquery(),
).where(turns.c.turn_id == bindparam("turn_id"))


class AuditLog:
    """A log at a path or URL, by default ASKFIRST_DB or the user's own. Threads may share one.

    `keep_text=False` keeps patients' words out of it. `create=False` refuses a log that is not
    there. `timeout` is how many seconds a call waits for a lock or a server.
    """

    def __init__(
        self,
        target: str | Path | None = None,
        *,
        keep_text: bool = True,
        create: bool = True,
        timeout: float = 15,
    ) -> None:
        self.keep_text = keep_text
        self._database = Database(target, create=create, timeout=timeout)

    def record(self, turn: Turn) -> None:
        """Log a decision. It is durable when this returns."""
        record = records.of_turn(turn)
        with self._database.writing() as connection:
            try:
                chain.append(connection, [record], keep_text=self.keep_text)
            except IntegrityError:
                raise LogError("The turn is incomplete, or its id is already in the log.") from None

    def finish(
        self,
        turn_id: str,
        status: Status = "done",
        reply: str = "",
        timings: Mapping[str, float] | None = None,
        error: str | None = None,
    ) -> None:
        """Log how a turn ended. Until it is done, it may be resumed and end in another way."""
        self._follow(turn_id, records.of_outcome(status, reply, dict(timings or {}), error))

    def feedback(self, turn_id: str, helpful: bool) -> None:
        self._follow(turn_id, records.of_event("feedback", {"helpful": helpful}))

    def review(self, turn_id: str, review: Review) -> None:
        self._follow(turn_id, records.of_review(review))

    def describe_profile(
        self,
        profile_id: str,
        au_scores: Sequence[float] = (),
        calibrations: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        """Keep a profile's validation scores and calibrations, once, for drift and what-if."""
        body = {"profile": profile_id, "au_scores": au_scores, "calibrations": calibrations or {}}
        body = json.loads(chain.dump(body))
        with self._database.writing() as connection:
            if not any(body.items() <= known.items() for known in _profiles(connection)):
                chain.append(connection, [records.of_event("profile", body)], keep_text=False)

    def profiles(self) -> list[Json]:
        """What `describe_profile` was given, oldest first."""
        with self._database.reading() as connection:
            return _profiles(connection)

    def get(self, turn_id: str) -> Entry | None:
        return next(self.turns(Filter(turn_id=turn_id)), None)

    def turns(
        self,
        where: Filter = ALL,
        *,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> Iterator[Entry]:
        """Stream turns in the order logged. A slow consumer holds no transaction open."""
        seq = turns.c.seq
        matching = select(seq).where(*search.conditions(where, self._database.backend))
        matching = matching.order_by(seq.desc() if newest_first else seq)
        query = matching.offset(offset)
        while size := _BATCH if limit is None else min(_BATCH, limit):
            with self._database.reading() as connection:
                seqs = connection.scalars(query.limit(size)).all()
                entries = search.load(connection, seqs)
            yield from entries
            if len(seqs) < size:
                return
            limit = None if limit is None else limit - size
            query = matching.where(seq < seqs[-1] if newest_first else seq > seqs[-1])

    def stats(self, where: Filter = ALL) -> Summary:
        with self._database.reading() as connection:
            validation = {p["profile"]: p["au_scores"] for p in _profiles(connection)}
            conditions = search.conditions(where, self._database.backend)
            return summarize(connection, conditions, validation)

    def verify(self, head: str | None = None) -> verification.Verification:
        """Check every record, and that the chain still holds a `head` saved earlier."""
        with self._database.reading() as connection:
            return verification.verify(connection, head)

    def erase(self, *, conversation: str | None = None, before: datetime | None = None) -> int:
        """Remove the text of a conversation, or of all turns before a time. Returns how many.

        That includes later turns whose history holds a copy of it.
        """
        if conversation is None and before is None:
            raise LogError("Say what to erase: a conversation, or all before a date.")
        return erasure.erase(self._database, Filter(conversation=conversation, before=before))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, turn_id: str, record: Record) -> None:
        with self._database.writing() as connection:
            state = connection.execute(_TURN_STATE, {"turn_id": turn_id}).first()
            if state is None:
                raise LogError("The log has no turn with that id.")
            record.body["turn"], has_text, ending = state
            if record.kind != "outcome" or ending not in ("done", record.body["status"]):
                # A reply that ends after its conversation was erased must not bring text back.
                chain.append(connection, [record], keep_text=self.keep_text and has_text)


def _profiles(connection: Connection) -> list[Json]:
    try:
        return [json.loads(body) for _, body in search.bodies(connection, "profile")]
    except ValueError:
        raise LogError("A profile's record is damaged. Run `askfirst audit verify`.") from None
