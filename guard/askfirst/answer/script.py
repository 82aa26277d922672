"""The last stage of a turn: from a decision to what will be said, and by whom."""

import re
from dataclasses import dataclass
from itertools import pairwise

from askfirst.answer import agreement
from askfirst.answer.own_words import OwnWords
from askfirst.backends.answerer import Cue
from askfirst.conversation.messages import role_of
from askfirst.conversation.replies import decision_of
from askfirst.conversation.request import Request
from askfirst.conversation.wording import Wording
from askfirst.decision.assessment import Assessment
from askfirst.decision.evidence import Evidence, Prediction
from askfirst.decision.rule import Decision
from askfirst.recorder import Receipt


@dataclass(frozen=True)
class Script:
    assessment: Assessment
    receipt: Receipt
    language: str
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
    phrases = wording.spoken_in(evidence.language)
    words = OwnWords(evidence, phrases, request.settings).say(decision, prediction)
    if decision.kind != "answer":
        return Script(assessment, receipt, evidence.language, words)

    opening, contradiction = "", None
    if prediction:
        opening = agreement.opening(prediction.form, prediction.best)
        contradiction = agreement.contradiction(prediction.form, prediction.best)
    unseen = _unseen(request, evidence)
    seen = [index for index in range(len(request.messages)) if index not in unseen]
    subject = range(evidence.thread[0].position, evidence.thread[-1].end)
    abstentions = [
        place
        for place, index in enumerate(seen)
        if index in subject
        and request.plain[index]["role"] == "assistant"
        and decision_of(request.plain[index], wording)[0] == "abstain"
    ]
    messages = [request.messages[index] for index in seen]
    cue = Cue(messages, words, opening, request.scope, abstentions)
    return Script(assessment, receipt, evidence.language, words, cue, contradiction)


def _unseen(request: Request, evidence: Evidence) -> set[int]:
    """The indices of the messages that the answering model must not see."""
    # What could have no answer must not get one through "explain the above".
    earlier = [turn for turn in request.turns if turn.position <= evidence.thread[0].position]
    spans = [(one.position, after.position) for one, after in pairwise(earlier) if one.is_barred]
    if not request.is_tool_step:
        # The model should answer the question, and not a request to guess that followed it.
        spans.append((evidence.thread[-1].end, len(request.messages)))
    indices = (index for span in spans for index in range(*span))
    return {index for index in indices if role_of(request.messages[index]) != "system"}
