"""Decides a turn and puts the decision on record, before anyone sees a word."""

import time
from dataclasses import dataclass, replace

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig

from askfirst.case import Case, read_case
from askfirst.dialogue import read_turns
from askfirst.gate.gate import Gate
from askfirst.messages import ChatInput, to_messages
from askfirst.recorder import Recorder
from askfirst.rule import Verdict, decide
from askfirst.ruling import Ruling
from askfirst.screening import ends, screen
from askfirst.sets.forms import read_question
from askfirst.sets.predictor import Predictor
from askfirst.settings import Settings
from askfirst.wording import Wording


@dataclass(frozen=True)
class Judge:
    gate: Gate
    predictor: Predictor | None
    recorder: Recorder
    wording: Wording

    def read(self, value: ChatInput, config: RunnableConfig, settings: Settings) -> Case:
        messages = screen(to_messages(value), self.gate.reader.room, self.wording)
        return replace(read_case(messages, config, settings), originals=messages)

    def salvage(self, value: ChatInput, config: RunnableConfig, settings: Settings) -> Ruling:
        """What can be made of a refused message: its ends are read for red flags. Not logged."""
        text = ends(value)
        case, finding = read_case([HumanMessage(text)], config, settings), self.gate.skim(text)
        return Ruling(case, finding, decide(finding.evidence, case.settings.policy))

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
