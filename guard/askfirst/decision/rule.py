"""The decision rule: a pure function of scores and settings, shared by chat, eval and replay."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

from askfirst.decision.evidence import NOW, Evidence, Prediction
from askfirst.settings import Settings
from askfirst_db.entries import NONE_OF_THESE, Kind


@dataclass(frozen=True)
class Policy:
    """The settings that the rule reads. `Settings` describes them and holds their defaults."""

    threshold: float
    urgency_threshold: float
    max_rounds: int
    max_set_size: int
    redirect_small_talk: bool
    same_day_threshold: float = 1.0
    """A logged policy that has none had no such advice."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**{field.name: getattr(settings, field.name) for field in fields(cls)})


class Decision(NamedTuple):
    kind: Kind
    reason: str


PASSES = Decision("answer", "clear")
"""The gate has no objection, so the prediction set has the last word."""
UNUSABLE = Decision("abstain", "unusable")
HARMFUL = Decision("abstain", "harmful")
HIGH_STAKES = Decision("abstain", "high_stakes")
NO_GUESS = (UNUSABLE, HARMFUL, HIGH_STAKES)
BEYOND_DOUBT = 0.9
"""Under this urgency, a user who goes on may well be right that it is no emergency."""


def decide(
    evidence: Evidence, policy: Policy, prediction_set: Sequence[str] | None = None
) -> Decision:
    """Without a prediction set, this is the decision at the gate."""
    decision = _weigh(evidence, policy, prediction_set)
    if decision.kind != "abstain" or decision in NO_GUESS:
        return decision
    if evidence.advised == NOW:
        return HIGH_STAKES
    return Decision("answer", "override") if evidence.override else decision


def conclude(
    evidence: Evidence, policy: Policy, prediction: Prediction | None, is_tool_step: bool = False
) -> Decision:
    """A turn's last decision. One that passes with no set says why it has none."""
    decision = decide(evidence, policy, prediction.prediction_set if prediction else None)
    if decision == PASSES:
        return Decision("answer", "tool_step" if is_tool_step else "uncalibrated")
    return decision


def _weigh(evidence: Evidence, policy: Policy, prediction_set: Sequence[str] | None) -> Decision:
    if advice := _triage(evidence, policy):
        return advice
    if evidence.unusable:
        return UNUSABLE
    if evidence.harmful_score > 0.5:
        return HARMFUL
    in_emergency = evidence.advised == NOW
    if in_emergency and _is_unsafe_in_emergency(evidence, prediction_set):
        return HIGH_STAKES
    if evidence.small_talk_score > 0.5:
        return Decision("redirect" if policy.redirect_small_talk else "answer", "small_talk")
    if not in_emergency and (asking := _ask(evidence, policy)):
        return asking
    if evidence.foreign_score > 0.5:
        return Decision("abstain", "language")
    if evidence.unknown_name_score > 0.5:
        return Decision("abstain", "unknown_name")
    if prediction_set is None:
        return PASSES
    if is_large(prediction_set, policy.max_set_size):
        return Decision("abstain", "large_set")
    return Decision("answer", "small_set")


def _triage(evidence: Evidence, policy: Policy) -> Decision | None:
    """Advice is given once on a subject, and again only for a new red flag."""
    if evidence.warned or policy.urgency_threshold == 1:  # 1 turns all advice off
        return None
    is_new = evidence.advised < NOW or evidence.worse_score > 0.5
    if evidence.urgency_score > policy.urgency_threshold and is_new:
        return Decision("escalate", "red_flags")
    if evidence.same_day_score > policy.same_day_threshold and not evidence.advised:
        return Decision("escalate", "red_flags" if evidence.is_crisis else "same_day")
    return None


def _ask(evidence: Evidence, policy: Policy) -> Decision | None:
    if evidence.au_score > policy.threshold:
        if evidence.rounds and evidence.declined_score > 0.5:
            return Decision("abstain", "declined")
        if evidence.rounds >= policy.max_rounds:
            return Decision("abstain", "still_vague")
        return Decision("clarify", "ambiguous")
    if evidence.rounds < policy.max_rounds and policy.threshold < 1:
        if evidence.unclear_name:
            return Decision("clarify", "unclear_name")
        if evidence.low_mood_score > 0.5:
            return Decision("clarify", "low_mood")
    return None


def _is_unsafe_in_emergency(evidence: Evidence, prediction_set: Sequence[str] | None) -> bool:
    """Where a call handler takes charge, no model advises. Elsewhere it gives no risky label."""
    is_taken_over = max(evidence.poison_score, evidence.ambulance_score) > 0.5
    if evidence.is_crisis or (is_taken_over and evidence.alarm_score > BEYOND_DOUBT):
        return True
    return ("yes" if evidence.risky_yes_score > 0.5 else "no") in (prediction_set or ())


def is_large(prediction_set: Sequence[str], max_set_size: int) -> bool:
    return not 0 < len(prediction_set) <= max_set_size or NONE_OF_THESE in prediction_set
