"""Decides a turn and puts the decision on record, before anyone sees a word."""

import time
from dataclasses import dataclass, replace

from askfirst.case import Case
from askfirst.dialogue import read_turns
from askfirst.gate.gate import Gate
from askfirst.recorder import Recorder
from askfirst.rule import Verdict, decide
from askfirst.ruling import Ruling
from askfirst.sets.forms import read_question
from askfirst.sets.predictor import Predictor
from askfirst.wording import Wording


@dataclass(frozen=True)
class Judge:
    gate: Gate
    predictor: Predictor | None
    recorder: Recorder
    wording: Wording

    def rule(self, case: Case) -> Ruling:
        """The gate, then the prediction set, then the log. If any fails, so does the turn."""
        ruling = None
        try:
            ruling = self.examine(case)
            if ruling.verdict.needs_set:
                self.predict(ruling)
        except Exception as error:
            self.recorder.record_failure(case, ruling, error)
            raise
        self.recorder.record(ruling)
        return ruling

    def examine(self, case: Case) -> Ruling:
        """The gate alone. Nothing is logged."""
        finding = self.gate.examine(read_turns(case.messages, self.wording), case.scope)
        if case.best_guess:
            finding = replace(finding, evidence=replace(finding.evidence, override=True))
        ruling = Ruling(case, finding, decide(finding.evidence, case.settings.policy))
        ruling.mark("gate")
        return ruling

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
