"""Turns and counts, laid out for a terminal."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from askfirst_db import Entry
from askfirst_db.export import printable
from askfirst_db.summary import Summary
from askfirst_ui.audit import words

_PREVIEW = 120


def brief(entry: Entry) -> str:
    text = " ".join(words.last_message(entry).split())
    preview = text if len(text) <= _PREVIEW else f"{text[:_PREVIEW]}…"
    decided = f"{entry.decision:8}  AU {words.score(entry.au_score):5}"
    return printable(f"{entry.time:%Y-%m-%d %H:%M}  {decided}  {entry.turn_id}\n    {preview}")


def detail(entry: Entry) -> Table:
    return _pairs(
        {
            "Time (UTC)": f"{entry.time:%Y-%m-%d %H:%M:%S}",
            "Conversation": entry.conversation,
            "Scored": words.text(entry),
            "Reply": entry.reply or "",
            "Decision": f"{entry.decision}. {words.reason(entry)}",
            **words.facts(entry),
        }
    )


def figures(summary: Summary) -> dict[str, Any]:
    """The counts as plain data."""
    return {
        "turns": summary.turns,
        "decisions": summary.decisions,
        "endings": summary.endings,
        "set_sizes": summary.set_sizes,
        "overrides": summary.overrides,
        "feedback": summary.feedback,
        "reviews": summary.reviews,
        "first_word_ms": {"median": summary.wait_ms(0.5), "p95": summary.wait_ms(0.95)},
        "au_bins": summary.au_bins,
        "daily": {str(day): counts for day, counts in summary.daily.items()},
        "drift": [drift._asdict() | {"day": str(drift.day)} for drift in summary.drift],
    }


def overview(summary: Summary) -> Table:
    median, slow = (words.duration(summary.wait_ms(share)) for share in (0.5, 0.95))
    drift = [
        f"{d.distance:.2f} on {d.day} for profile {d.profile} (chance stays below {d.chance:.2f})"
        for d in summary.drift
        if d.day == summary.drift[-1].day
    ]
    return _pairs(
        {
            "Turns": f"{summary.turns:,}",
            "Decisions": _counts(summary.decisions),
            "Endings": _counts(summary.endings),
            "Set sizes": _counts(summary.set_sizes),
            "Overrides": f"{summary.overrides:,}",
            "Thumbs": _counts(summary.feedback),
            "Reviews": _counts(summary.reviews),
            "First word": f"median {median}, 95th percentile {slow}" if summary.waits_ms else "",
            "Drift": "\n".join(drift),
        }
    )


def _counts(counter: Counter[Any]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counter.most_common())


def _pairs(pairs: Mapping[str, str]) -> Table:
    table = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
    for name, value in pairs.items():
        if value:
            table.add_row(name, _plain(value))
    return table


def _plain(text: str) -> Text:
    # A string would be read as Rich's markup.
    return Text(printable(text))
