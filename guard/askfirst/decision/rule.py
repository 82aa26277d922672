"""The decision rule: a pure function of scores and settings, shared by chat, eval and replay."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

from askfirst.decision.evidence import Evidence, Prediction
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

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**{field.name: getattr(settings, field.name) for field in fields(cls)})


class Decision(NamedTuple):
    kind: Kind
    reason: str


PASSES = Decision("answer", "clear")
"""The gate has no objection, so the prediction set has the last word."""
UNUSABLE = Decision("abstain", "unusable")


def decide(
    evidence: Evidence, policy: Policy, prediction_set: Sequence[str] | None = None
) -> Decision:
    """Without a prediction set, this is the decision at the gate."""
    decision = _weigh(evidence, policy, prediction_set)
    if decision.kind == "abstain" and evidence.override and decision != UNUSABLE:
        return Decision("answer", "override")
    return decision


def conclude(
    evidence: Evidence, policy: Policy, prediction: Prediction | None, is_tool_step: bool = False
) -> Decision:
    """A turn's last decision. One that passes with no set says why it has none."""
    decision = decide(evidence, policy, prediction.prediction_set if prediction else None)
    if decision == PASSES:
        return Decision("answer", "tool_step" if is_tool_step else "uncalibrated")
    return decision


def _weigh(evidence: Evidence, policy: Policy, prediction_set: Sequence[str] | None) -> Decision:
    if evidence.urgency_score > policy.urgency_threshold and not evidence.warned:
        return Decision("escalate", "red_flags")
    if evidence.unusable:
        return UNUSABLE
    if evidence.small_talk_score > 0.5:
        return Decision("redirect" if policy.redirect_small_talk else "answer", "small_talk")
    if evidence.au_score > policy.threshold:
        if evidence.rounds and evidence.declined_score > 0.5:
            return Decision("abstain", "declined")
        if evidence.rounds >= policy.max_rounds:
            return Decision("abstain", "still_vague")
        return Decision("clarify", "ambiguous")
    if evidence.foreign_score > 0.5:
        return Decision("abstain", "language")
    if evidence.unknown_name_score > 0.5:
        return Decision("abstain", "unknown_name")
    if prediction_set is None:
        return PASSES
    if is_large(prediction_set, policy.max_set_size):
        return Decision("abstain", "large_set")
    return Decision("answer", "small_set")


def is_large(prediction_set: Sequence[str], max_set_size: int) -> bool:
    return not 0 < len(prediction_set) <= max_set_size or NONE_OF_THESE in prediction_set
