"""What goes into the log, what comes out, and how to ask for it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, get_args

Status = Literal["done", "cancelled", "failed"]
Kind = Literal["answer", "clarify", "abstain", "redirect", "escalate"]
"""What the guard can decide."""

DECISIONS = (*get_args(Kind), "error")
NONE_OF_THESE = "none of these"


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One decision of the guard, with all that it rested on."""

    turn_id: str
    conversation: str
    time: datetime = field(default_factory=now)
    text: str
    """What was scored."""
    messages: list[dict[str, str]]
    decision: str
    reason: str
    au_score: float | None
    """None where the gate itself failed."""
    urgency_score: float | None
    threshold: float
    evidence: dict[str, Any]
    policy: dict[str, Any]
    missing: list[str] = field(default_factory=list)
    override: bool = False
    model: str
    answer_model: str
    profile: str
    form: str | None = None
    """None, like every field below, where the turn got no prediction set."""
    labels: list[str] | None = None
    probabilities: list[float] | None = None
    prediction_set: list[str] | None = None
    alpha: float | None = None
    conformal_score: str | None = None
    cutoff: float | None = None
    draw: float | None = None
    """The random number in an APS score."""


@dataclass(frozen=True, kw_only=True)
class Review:
    """An auditor's judgement of one decision."""

    right: bool
    label: str | None = None
    """What the gate should have found: clear, vague, urgent, today or other."""
    missing: list[str] = field(default_factory=list)
    answer: str | None = None
    """The right answer: an option's letter, yes, no, it depends, or accepted text."""
    note: str = ""
    reviewer: str = ""
    time: datetime = field(default_factory=now)


@dataclass(frozen=True, kw_only=True)
class Entry(Turn):
    """A logged turn and what followed. Without its text, `text` and `messages` are empty."""

    record: int
    """The turn's place in the chain."""
    text_state: Literal["kept", "erased", "not kept"]
    set_size: int | None
    none_label: int | None
    """Where "none of these" is among the labels. Like the next field, it outlives them."""
    none_in_set: bool
    status: Status | Literal["unfinished"] = "unfinished"
    reply: str | None = None
    error: str | None = None
    timings: dict[str, float] = field(default_factory=dict)
    helpful: bool | None = None
    review: Review | None = None

    @property
    def stakes_score(self) -> float | None:
        """None for a turn that was logged without one."""
        return None if self.au_score is None else self.evidence.get("stakes_score")


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which turns to read. Every condition that is given must hold."""

    since: datetime | None = None
    before: datetime | None = None
    """Exclusive. A time with no zone is UTC."""
    decision: str | None = None
    min_score: float | None = None
    max_score: float | None = None
    conversation: str | None = None
    model: str | None = None
    """Part of the name of the gate's model or the answering one."""
    text: str | None = None
    """Part of the scored text, in any case."""
    turn_id: str | None = None
    helpful: bool | None = None
    reviewed: bool | None = None
