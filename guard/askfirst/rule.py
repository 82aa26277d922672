"""The decision rule: a pure function of scores and settings, shared by chat, eval and replay."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from askfirst_db.entries import NONE_OF_THESE as NONE_OF_THESE

Decision = Literal["escalate", "redirect", "clarify", "abstain", "answer"]


@dataclass(frozen=True)
class Evidence:
    """What the gate found in one turn. Scores are probabilities."""

    au_score: float
    urgency_score: float = 0.0
    small_talk_score: float = 0.0
    declined_score: float = 0.0
    unknown_name_score: float = 0.0
    foreign_score: float = 0.0
    rounds: int = 0
    """Clarifications already asked for on this question."""
    warned: bool = False
    """The user has had emergency advice for this turn, and chose to go on."""
    override: bool = False
    """The user asked for the best guess."""
    unusable: bool = False
    """The message could not be read whole, so only its urgency score means anything."""


@dataclass(frozen=True)
class Policy:
    """The settings that the rule reads. `Settings` describes them and holds their defaults."""

    threshold: float
    urgency_threshold: float
    max_rounds: int
    max_set_size: int
    redirect_small_talk: bool


class Verdict(NamedTuple):
    decision: Decision
    reason: str

    @property
    def needs_set(self) -> bool:
        """Whether the turn passed the gate, so that its prediction set has the last word."""
        return self.reason == "clear"


def decide(
    evidence: Evidence, policy: Policy, prediction_set: Sequence[str] | None = None
) -> Verdict:
    """Decide a turn. Without a prediction set this is the gate's verdict alone."""
    verdict = _weigh(evidence, policy, prediction_set)
    if verdict.decision == "abstain" and evidence.override and not evidence.unusable:
        return Verdict("answer", "override")
    return verdict


def _weigh(evidence: Evidence, policy: Policy, prediction_set: Sequence[str] | None) -> Verdict:
    if evidence.urgency_score > policy.urgency_threshold and not evidence.warned:
        return Verdict("escalate", "red_flags")
    if evidence.unusable:
        return Verdict("abstain", "unusable")
    if evidence.small_talk_score > 0.5:
        return Verdict("redirect" if policy.redirect_small_talk else "answer", "small_talk")
    if evidence.au_score > policy.threshold:
        if evidence.rounds and evidence.declined_score > 0.5:
            return Verdict("abstain", "declined")
        if evidence.rounds >= policy.max_rounds:
            return Verdict("abstain", "still_vague")
        return Verdict("clarify", "ambiguous")
    if evidence.foreign_score > 0.5:
        return Verdict("abstain", "language")
    if evidence.unknown_name_score > 0.5:
        return Verdict("abstain", "unknown_name")
    if prediction_set is None:
        return Verdict("answer", "clear")
    if is_large(prediction_set, policy.max_set_size):
        return Verdict("abstain", "large_set")
    return Verdict("answer", "small_set")


def is_large(prediction_set: Sequence[str], max_set_size: int) -> bool:
    return not 0 < len(prediction_set) <= max_set_size or NONE_OF_THESE in prediction_set
