"""The last stage of a turn: from a decision to what will be said, and by whom."""

import re
from dataclasses import dataclass

from askfirst.answer import agreement
from askfirst.backends.answerer import Cue
from askfirst.conversation.messages import role_of
from askfirst.conversation.request import Request
from askfirst.conversation.turns import kind_of
from askfirst.conversation.wording import Wording
from askfirst.decision.assessment import Assessment
from askfirst.decision.evidence import Evidence, Prediction
from askfirst.decision.rule import UNUSABLE, Decision
from askfirst.recorder import Receipt


@dataclass(frozen=True)
class Script:
    assessment: Assessment
    receipt: Receipt
    words: str
    """The guard's own: the whole reply, or what stands before the answer."""
    cue: Cue | None = None
    """For the model, if it is to answer."""
    contradiction: re.Pattern[str] | None = None
    """Where its answer must be ended."""


def write_script(
    request: Request,
    evidence: Evidence,
    prediction: Prediction | None,
    decision: Decision,
    receipt: Receipt,
    wording: Wording,
) -> Script:
    assessment = Assessment.of(
        evidence, prediction, decision, request.turn_id, request.conversation
    )
    words = _own_words(request, evidence, prediction, decision, wording)
    if decision.kind != "answer":
        return Script(assessment, receipt, words)

    opening, contradiction = "", None
    if prediction:
        opening = agreement.opening(prediction.form, prediction.best)
        contradiction = agreement.contradiction(prediction.form, prediction.best)
    messages = list(request.messages)
    if not request.is_tool_step:
        # The model should answer the question, and not a request to guess that followed it.
        end = evidence.thread[-1].end
        messages[end:] = [message for message in messages[end:] if role_of(message) == "system"]
    abstentions = [
        index
        for index in range(evidence.thread[0].position, evidence.thread[-1].end)
        if request.plain[index]["role"] == "assistant"
        and kind_of(request.plain[index], wording) == "abstain"
    ]
    cue = Cue(messages, words, opening, request.scope, abstentions)
    return Script(assessment, receipt, words, cue, contradiction)


def _own_words(
    request: Request,
    evidence: Evidence,
    prediction: Prediction | None,
    decision: Decision,
    wording: Wording,
) -> str:
    settings = request.settings
    match decision.kind:
        case "escalate":
            return wording.escalation(settings.emergency_number, settings.crisis_number)
        case "redirect":
            return wording.redirection(evidence.thread[-1].text)
        case "clarify":
            return wording.clarification(evidence.missing)
        case "abstain" if decision == UNUSABLE:
            return wording.unusable.replace("{number}", settings.emergency_number)
        case "abstain" if prediction and prediction.form == "options":
            return wording.abstention(decision.reason, prediction.torn_between)
        case "abstain":  # any label but the user's own options is a word that failed its check
            return wording.abstention(decision.reason, ())
        case "answer":
            return f"{wording.guess}\n\n" if decision.reason == "override" else ""
