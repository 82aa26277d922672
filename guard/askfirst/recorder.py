"""Puts each turn in the audit log: first its decision, and later how it ended."""

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import askfirst_db
from askfirst.conversation.request import Request
from askfirst.decision.assessment import Assessment
from askfirst.decision.evidence import Evidence, Prediction
from askfirst.decision.rule import Decision, Policy, decide
from askfirst.errors import AskfirstError, InputError
from askfirst_db import AuditLog, LogError
from askfirst_db.entries import Status

logger = logging.getLogger("askfirst")


@dataclass(frozen=True)
class Receipt:
    """All that it takes to close a turn. It is plain data, so an agent's state can hold it."""

    turn_id: str
    started: float
    timings: Mapping[str, float]
    is_emergency: bool = False
    is_logged: bool = True


@dataclass(frozen=True)
class Recorder:
    log: AuditLog | None
    model: str
    answer_model: str
    profile: str

    def record(
        self,
        request: Request,
        evidence: Evidence,
        prediction: Prediction | None,
        decision: Decision,
        gated: float,
    ) -> Receipt:
        """`gated` is the time at which the gate was done."""
        timings = {"gate": gated - request.started}
        if prediction:
            timings["set"] = time.time() - gated
        is_emergency, is_logged = decision.kind == "escalate", False
        with _spared(is_emergency):
            self._write(request, _fields(request, evidence, prediction, decision))
            is_logged = True
        return Receipt(request.turn_id, request.started, timings, is_emergency, is_logged)

    def close(
        self,
        receipt: Receipt,
        reply: str,
        error: BaseException | None = None,
        first_word: float | None = None,
    ) -> None:
        """Log what the user was shown. `first_word` is the time at which it began."""
        if self.log is None or not receipt.is_logged:
            return
        timings = dict(receipt.timings)
        if first_word:
            timings["first_word"] = first_word - receipt.started
        timings["total"] = time.time() - receipt.started
        if not isinstance(error, Exception):
            status: Status = "cancelled" if error else "done"
            with _spared(receipt.is_emergency):
                self.log.finish(receipt.turn_id, status, reply, timings)
            return
        # Other libraries' messages can hold a key or a patient's words.
        cause = str(error) if isinstance(error, AskfirstError) else type(error).__name__
        with contextlib.suppress(LogError):  # the first error is the one to raise
            self.log.finish(receipt.turn_id, "failed", reply, timings, cause)

    @contextlib.contextmanager
    def failures(self, request: Request, evidence: Evidence | None = None) -> Iterator[None]:
        """Log a failure of the gate or, with the gate's `evidence`, of the prediction set."""
        try:
            yield
        except Exception as error:
            if evidence:
                at_gate = decide(evidence, Policy.of(request.settings))
                fields = _fields(request, evidence, None, at_gate) | {"reason": "set"}
            elif isinstance(error, InputError):
                raise  # refused before anything was scored
            else:
                fields = {
                    "text": request.plain[-1]["content"], "messages": list(request.plain[-1:]),
                    "reason": "gate", "au_score": None, "urgency_score": None, "evidence": {},
                }  # fmt: skip
            with contextlib.suppress(LogError):
                self._write(request, fields | {"decision": "error"})
                self.close(Receipt(request.turn_id, request.started, {}), "", error)
            raise

    def _write(self, request: Request, fields: dict[str, Any]) -> None:
        if self.log is None:
            return
        fields = fields | {"turn_id": request.turn_id, "conversation": request.conversation}
        turn = askfirst_db.Turn(
            **fields,
            threshold=request.settings.threshold,
            policy=asdict(Policy.of(request.settings)),
            model=self.model,
            answer_model=self.answer_model,
            profile=self.profile,
        )
        self.log.record(turn)


def _fields(
    request: Request, evidence: Evidence, prediction: Prediction | None, decision: Decision
) -> dict[str, Any]:
    read = request.plain[evidence.horizon :]
    fields = asdict(Assessment.of(evidence, prediction, decision)) | {
        "text": "\n".join(turn.text for turn in evidence.thread),
        "messages": [message for message in read if message["role"] in ("user", "assistant")],
        "evidence": evidence.scores,
        "override": decision.reason == "override",
    }
    del fields["stakes_score"], fields["questions"]  # the evidence and the reply hold them
    if prediction:
        settings = request.settings
        fields |= asdict(prediction)
        fields["alpha"] = None if settings.max_error else settings.alpha
        fields["conformal_score"] = settings.conformal_score
    return fields


@contextlib.contextmanager
def _spared(is_emergency: bool) -> Iterator[None]:
    """Emergency advice goes out even when the log cannot be written."""
    try:
        yield
    except LogError as error:
        if not is_emergency:
            raise
        logger.error("Emergency advice was given, but not logged: %s", error)
