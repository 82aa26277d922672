"""Turns the review form into a review that `fit` and `calibrate` can learn from."""

from askfirst.errors import InputError
from askfirst_db import Entry, Review
from askfirst_db.entries import NONE_OF_THESE
from askfirst_ui.audit import words

LABELS = ("clear", "vague", "urgent", "today", "other")

# A decision that was right confirms the label that its reason rests on.
_CONFIRMED = {
    "red_flags": "urgent",
    "same_day": "today",
    "small_talk": "other",
    **dict.fromkeys(("ambiguous", "declined", "still_vague"), "vague"),
    **dict.fromkeys(("clear", "small_set", "large_set", "uncalibrated"), "clear"),
}


def answers(entry: Entry) -> dict[str, str]:
    """The turn's labels, each with the answer that `calibrate` reads for it."""
    labels = [label for label in entry.labels or [] if label != NONE_OF_THESE]
    return {
        label: label.partition(".")[0] if entry.form == "options" else label for label in labels
    }


def read_review(
    entry: Entry,
    *,
    verdict: str | None,
    label: str | None,
    missing: list[str],
    answer: str | None,
    note: str,
    reviewer: str,
) -> Review:
    if verdict is None:
        raise InputError(words.NEEDS_VERDICT)
    right = verdict == "right"
    if right and not label:
        label = _CONFIRMED.get(entry.reason)
    if missing and label != "vague":
        raise InputError(words.NEEDS_VAGUE)
    if right and label == "vague":
        missing = missing or entry.missing
    offered = answers(entry)
    answer = (answer or "").strip()
    answer = offered.get(answer, answer) or None
    if answer and offered and entry.form != "open" and answer not in offered.values():
        raise InputError(words.NEEDS_LABEL)
    return Review(
        right=right, label=label, missing=missing, answer=answer, note=note, reviewer=reviewer
    )
