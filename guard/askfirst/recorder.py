"""Puts each turn in the audit log: first its decision, and later how it ended."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import askfirst_db
from askfirst.case import Case
from askfirst.errors import AskfirstError, InputError
from askfirst.ruling import Ruling
from askfirst_db import AuditLog, LogError

logger = logging.getLogger("askfirst")


@dataclass(frozen=True)
class Recorder:
    log: AuditLog | None
    model: str
    answer_model: str
    profile: str = ""

    def record(self, ruling: Ruling) -> None:
        with _spared(ruling):
            self._record(ruling.case, ruling)
            ruling.logged = True

    def record_failure(self, case: Case, ruling: Ruling | None, error: Exception) -> None:
        if ruling is None and isinstance(error, InputError):
            return  # refused before anything was scored
        with contextlib.suppress(LogError):
            self._record(case, ruling, decision="error", reason="set" if ruling else "gate")
            self.close(case.turn_id, "", {}, error)

    def finish(self, ruling: Ruling, reply: str, error: BaseException | None = None) -> None:
        ruling.mark("total")
        with _spared(ruling):
            if ruling.logged:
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


@contextlib.contextmanager
def _spared(ruling: Ruling) -> Iterator[None]:
    """Emergency advice goes out even when the log cannot be written."""
    try:
        yield
    except LogError as error:
        if ruling.verdict.decision != "escalate":
            raise
        logger.error("Emergency advice was given, but not logged: %s", error)
