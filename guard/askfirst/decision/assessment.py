"""The public summary of a turn: what `assess` returns, and a reply's metadata holds."""

from dataclasses import dataclass
from typing import Self

from askfirst.conversation.bank import facts_of
from askfirst.decision.evidence import Evidence, Prediction
from askfirst.decision.rule import Decision
from askfirst_db.entries import Kind


@dataclass(frozen=True)
class Assessment:
    """What the guard decided about a turn, and why."""

    turn_id: str | None
    """None where the turn was only assessed, and so not logged."""
    decision: Kind
    reason: str
    au_score: float | None
    """None where the message was unusable."""
    urgency_score: float
    stakes_score: float | None
    missing: list[str]
    questions: list[str]
    """The names of the questions that a clarification asks."""
    prediction_set: list[str] | None
    conversation: str | None

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        prediction: Prediction | None,
        decision: Decision,
        turn_id: str | None = None,
        conversation: str | None = None,
    ) -> Self:
        questions = evidence.questions_for(decision.reason) if decision.kind == "clarify" else []
        return cls(
            turn_id=turn_id,
            decision=decision.kind,
            reason=decision.reason,
            au_score=None if evidence.unusable else evidence.au_score,
            urgency_score=evidence.urgency_score,
            stakes_score=None if evidence.unusable else evidence.stakes_score,
            missing=[*facts_of(questions)],
            questions=questions,
            prediction_set=prediction.prediction_set if prediction else None,
            conversation=conversation,
        )
