"""Decides a turn and puts the decision on record, before anyone sees a word."""

import contextlib
import logging
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import askfirst_db
from askfirst.dialogue import read_turns
from askfirst.errors import AskfirstError, InputError
from askfirst.gate.gate import Finding, Gate
from askfirst.rule import Decision, Verdict, decide
from askfirst.sets.forms import read_question
from askfirst.sets.predictor import Prediction, Predictor
from askfirst.settings import Settings
from askfirst.wording import Wording
from askfirst_db import AuditLog, LogError

logger = logging.getLogger("askfirst")


@dataclass(frozen=True)
class Assessment:
    """What the guard decided about a turn, and why."""

    turn_id: str | None
    """None where the turn was only assessed, and so not logged."""
    decision: Decision
    reason: str
    au_score: float
    urgency_score: float
    missing: list[str]
    prediction_set: list[str] | None
    conversation: str | None


@dataclass(frozen=True)
class Case:
    """One call: the conversation, and the options that it came with."""

    messages: Sequence[dict[str, str]]
    settings: Settings
    conversation: str = field(default_factory=lambda: uuid.uuid4().hex)
    scope: str = ""
    """The conversation's id where the caller named one. Caches never cross from one to another."""
    best_guess: bool = False
    tool_step: bool = False
    turn_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.perf_counter)


@dataclass
class Ruling:
    case: Case
    finding: Finding
    verdict: Verdict
    prediction: Prediction | None = None
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def assessment(self) -> Assessment:
        evidence = self.finding.evidence
        return Assessment(
            self.case.turn_id,
            *self.verdict,
            evidence.au_score,
            evidence.urgency_score,
            list(self.finding.missing) if self.verdict.decision == "clarify" else [],
            self.prediction.prediction_set if self.prediction else None,
            self.case.conversation,
        )

    def mark(self, stage: str) -> None:
        """Note the seconds from the start of the turn to now, unless `stage` has been reached."""
        self.timings.setdefault(stage, time.perf_counter() - self.case.started)


@dataclass(frozen=True)
class Judge:
    gate: Gate
    predictor: Predictor | None
    log: AuditLog | None
    wording: Wording
    model: str
    answer_model: str
    profile: str

    def examine(self, case: Case) -> Ruling:
        """The gate alone. Nothing is logged."""
        finding = self.gate.examine(read_turns(case.messages, self.wording), case.scope)
        if case.best_guess:
            finding = replace(finding, evidence=replace(finding.evidence, override=True))
        ruling = Ruling(case, finding, decide(finding.evidence, case.settings.policy))
        ruling.mark("gate")
        return ruling

    def rule(self, case: Case) -> Ruling:
        """The gate, then the prediction set, then the log. If any fails, so does the turn."""
        ruling = None
        try:
            ruling = self.examine(case)
            if ruling.verdict.needs_set:
                self.predict(ruling)
        except Exception as error:
            self._record_failure(case, ruling, error)
            raise
        with self._spared(ruling):
            self._record(case, ruling)
        return ruling

    def finish(self, ruling: Ruling, reply: str, error: BaseException | None = None) -> None:
        ruling.mark("total")
        with self._spared(ruling):
            self.close(ruling.case.turn_id, reply, ruling.timings, error)

    def close(
        self, turn_id: str, reply: str, timings: dict[str, float], error: BaseException | None
    ) -> None:
        if self.log is None:
            return
        if not isinstance(error, Exception):
            self.log.finish(
                turn_id, status="cancelled" if error else "done", reply=reply, timings=timings
            )
            return
        # Other libraries' messages can hold a key or a patient's words.
        cause = str(error) if isinstance(error, AskfirstError) else type(error).__name__
        with contextlib.suppress(LogError):  # the first error is the one to raise
            self.log.finish(turn_id, status="failed", reply=reply, timings=timings, error=cause)

    def predict(self, ruling: Ruling) -> None:
        """Give a turn that passed the gate its prediction set, and its final verdict."""
        case = ruling.case
        if self.predictor and not case.tool_step:
            question = read_question(ruling.finding.thread)
            ruling.prediction = self.predictor.predict(question, case.settings)
        if ruling.prediction is None:
            ruling.verdict = Verdict("answer", "tool_step" if case.tool_step else "uncalibrated")
            return
        evidence, chosen = ruling.finding.evidence, ruling.prediction.prediction_set
        ruling.verdict = decide(evidence, case.settings.policy, chosen)
        ruling.timings["set"] = time.perf_counter() - case.started - ruling.timings["gate"]

    @contextlib.contextmanager
    def _spared(self, ruling: Ruling) -> Iterator[None]:
        """Emergency advice goes out even when the log cannot be written."""
        try:
            yield
        except LogError as error:
            if ruling.verdict.decision != "escalate":
                raise
            logger.error("Emergency advice was given, but not logged: %s", error)

    def _record_failure(self, case: Case, ruling: Ruling | None, error: Exception) -> None:
        if ruling is None and isinstance(error, InputError):
            return  # refused before anything was scored
        with contextlib.suppress(LogError):
            self._record(case, ruling, decision="error", reason="set" if ruling else "gate")
            self.close(case.turn_id, "", {}, error)

    def _record(self, case: Case, ruling: Ruling | None, **changes: str) -> None:
        if self.log is None:
            return
        settings = case.settings
        fields: dict[str, Any] = {
            "text": case.messages[-1]["content"], "messages": list(case.messages[-1:]),
            "au_score": None, "urgency_score": None, "evidence": {},
        }  # fmt: skip
        if ruling:
            finding, read = ruling.finding, case.messages[ruling.finding.horizon :]
            fields = asdict(ruling.assessment) | {
                "text": "\n".join(turn.text for turn in finding.thread),
                "messages": [m for m in read if m["role"] in ("user", "assistant")],
                "evidence": asdict(finding.evidence),
                "override": ruling.verdict.reason == "override",
            }
        if ruling and ruling.prediction:
            fields |= asdict(ruling.prediction) | {
                "alpha": None if settings.max_error else settings.alpha,
                "conformal_score": settings.conformal_score,
            }
        fields |= {"turn_id": case.turn_id, "conversation": case.conversation, **changes}
        self.log.record(
            askfirst_db.Turn(
                threshold=settings.threshold,
                policy=asdict(settings.policy),
                model=self.model,
                answer_model=self.answer_model,
                profile=self.profile,
                **fields,
            )
        )
