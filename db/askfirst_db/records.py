"""Splits what is logged into a lasting body and erasable text, and puts it together again."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from askfirst_db.entries import NONE_OF_THESE, Entry, Review, Status, Turn, now
from askfirst_db.errors import LogError

RecordKind = Literal["turn", "outcome", "feedback", "review", "profile", "erasure"]
Json = dict[str, Any]

AU_BINS = 20
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = 86_400_000_000

LASTING = {
    "time", "turn_id", "conversation", "decision", "reason", "au_score", "urgency_score",
    "threshold", "evidence", "policy", "missing", "override", "model", "answer_model", "profile",
    "form", "probabilities", "alpha", "conformal_score", "cutoff", "draw",
    "right", "label", "reviewer",
}  # fmt: skip
"""The fields that never hold a patient's words, and enter the chain. Any other is erasable."""


@dataclass(frozen=True)
class Record:
    kind: RecordKind
    body: Json
    details: Json | None = None
    question: str | None = None


def microseconds(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def au_bin(score: float) -> int:
    """Bins are closed above, like the rule's `score > threshold`."""
    return min(max(math.ceil(score * AU_BINS) - 1, 0), AU_BINS - 1)


def of_turn(turn: Turn) -> Record:
    body, details = _parted(turn)
    labels, chosen = turn.labels or [], turn.prediction_set
    body["set_size"] = None if chosen is None else len(chosen)
    body["none_label"] = labels.index(NONE_OF_THESE) if NONE_OF_THESE in labels else None
    body["none_in_set"] = NONE_OF_THESE in (chosen or [])
    question = details.pop("text")
    return Record("turn", body, details, question)


def of_outcome(status: Status, reply: str, timings: dict[str, float], error: str | None) -> Record:
    # An answer chain's error can quote the prompt.
    return of_event("outcome", {"status": status, "timings": timings}, reply=reply, error=error)


def of_review(review: Review) -> Record:
    return Record("review", *_parted(review))


def _parted(entry: Turn | Review) -> tuple[Json, Json]:
    fields = vars(entry) | {"time": microseconds(entry.time)}
    lasting = {name: value for name, value in fields.items() if name in LASTING}
    return lasting, {name: value for name, value in fields.items() if name not in LASTING}


def of_event(kind: RecordKind, body: Json, **details: Any) -> Record:
    return Record(kind, {"time": microseconds(now()), **body}, details or None)


def index_row(kind: str, body: Json) -> Json | None:
    """A record's row in `turns` or `followups`, if it has one."""
    if kind == "turn":
        score = body["au_score"] if _finite(body["au_score"]) else None
        copied = ("turn_id", "conversation", "time", "decision", "set_size", "override", "profile")
        return {name: body[name] for name in copied} | {
            "day": body["time"] // DAY,
            "au_score": score,
            "au_bin": None if score is None else au_bin(score),
            "models": "\n".join(dict.fromkeys((body["model"], body["answer_model"]))),
        }
    wait_ms = None
    if kind == "outcome":
        value = body["status"]
        if _finite(wait := body["timings"].get("first_word")):
            # Two digits keep the distinct values few enough to count quickly.
            wait_ms = round(float(f"{wait * 1000:.2g}"))
    elif kind == "feedback":
        value = "up" if body["helpful"] else "down"
    elif kind == "review":
        value = "right" if body["right"] else "wrong"
    else:
        return None
    return {"turn": body["turn"], "kind": kind, "value": value, "wait_ms": wait_ms}


def to_entry(seq: int, stored: Iterable[tuple[str, str, str | None, str | None]]) -> Entry:
    """Fold a turn's rows of (kind, body, details, question), oldest first. The latest wins."""
    fields: Json = {"record": seq}
    try:
        for kind, raw_body, raw_details, question in stored:
            body, details = json.loads(raw_body), json.loads(raw_details or "{}")
            details.pop("salt", None)
            sealed = body.pop("seal", None)
            body.pop("turn", None)
            time = EPOCH + timedelta(microseconds=body.pop("time"))
            if kind == "turn":
                state = "kept" if details else "erased" if sealed else "not kept"
                fields |= {
                    "time": time,
                    "text": question or "",
                    "messages": [],
                    "text_state": state,
                }
            if kind == "review":
                fields["review"] = Review(time=time, **body, **details)
            else:
                fields |= body | details
        return Entry(**fields)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise LogError(f"Record {seq} is damaged. Run `askfirst audit verify`.") from None


def _finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)
