"""What the guard found in a turn, and what it decided."""

import time
from dataclasses import dataclass, field

from askfirst.case import Case
from askfirst.gate.gate import Finding
from askfirst.rule import Decision, Verdict
from askfirst.sets.predictor import Prediction


@dataclass(frozen=True)
class Assessment:
    """What the guard decided about a turn, and why."""

    turn_id: str | None
    """None where the turn was only assessed, and so not logged."""
    decision: Decision
    reason: str
    au_score: float | None
    """None where the message was unusable."""
    urgency_score: float
    missing: list[str]
    prediction_set: list[str] | None
    conversation: str | None


@dataclass
class Ruling:
    case: Case
    finding: Finding
    verdict: Verdict
    prediction: Prediction | None = None
    timings: dict[str, float] = field(default_factory=dict)
    logged: bool = False

    @property
    def assessment(self) -> Assessment:
        evidence = self.finding.evidence
        return Assessment(
            self.case.turn_id,
            *self.verdict,
            None if evidence.unusable else evidence.au_score,
            evidence.urgency_score,
            list(self.finding.missing) if self.verdict.decision == "clarify" else [],
            self.prediction.prediction_set if self.prediction else None,
            self.case.conversation,
        )

    def mark(self, stage: str) -> None:
        """Note the seconds from the start of the turn to now, unless `stage` has been reached."""
        self.timings.setdefault(stage, time.perf_counter() - self.case.started)
