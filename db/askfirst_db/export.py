"""Writes turns as flat rows, and reviews as rows that `fit` and `calibrate` read."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from askfirst_db.entries import Entry

Row = dict[str, Any]

_COPIED = (
    *("turn_id", "time", "conversation", "text", "decision", "reason", "au_score", "threshold"),
    *("urgency_score", "missing", "override", "reply", "status", "error", "helpful", "form"),
    *("labels", "probabilities", "prediction_set", "set_size", "alpha", "conformal_score"),
    *("cutoff", "model", "answer_model", "profile", "timings", "evidence", "policy", "messages"),
    *("text_state", "record", "draw"),
)
_REVIEWED = ("right", "label", "missing", "answer", "note", "reviewer")
COLUMNS = (*_COPIED, *(f"review_{name}" for name in _REVIEWED), "stakes_score")

# Control characters, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that could drive a terminal, disguise text or fail to encode."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def flat(entry: Entry) -> Row:
    row = {name: getattr(entry, name) for name in _COPIED}
    row["time"] = entry.time.isoformat(timespec="microseconds")
    if entry.text_state != "kept":
        row["text"] = row["messages"] = None
    row |= {f"review_{name}": getattr(entry.review, name, None) for name in _REVIEWED}
    return row | {"stakes_score": entry.stakes_score}


def review_rows(entries: Iterable[Entry]) -> Iterator[Row]:
    """One row for each turn that has its text, and a review with a label or an answer."""
    for entry in entries:
        if not (entry.messages and (review := entry.review)):
            continue
        row: Row = {}
        if review.label:
            row |= {"label": review.label, "missing": review.missing}
        if review.answer:
            row["answer"] = review.answer
        if row:
            yield {"messages": entry.messages, **row}


def json_line(row: Row) -> str:
    try:
        return json.dumps(row, allow_nan=False) + "\n"
    except ValueError:
        # JSON has no infinity, which is the cutoff where there was too little to calibrate on.
        return json.dumps(json.loads(json.dumps(row), parse_constant=lambda _: None)) + "\n"


def write_jsonl(rows: Iterable[Row], file: TextIO) -> None:
    file.writelines(map(json_line, rows))


def write_csv(rows: Iterable[Row], file: TextIO, columns: Sequence[str] = COLUMNS) -> None:
    # All quoted, because some spreadsheets would start a new cell at a semicolon.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return None if isinstance(value, float) and math.isnan(value) else value
    text = printable(value)
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if first in ("=", "+", "-", "@") or text.startswith("\t") else text
