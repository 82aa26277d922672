"""Composes what the guard says itself: a whole reply, or what stands above an answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from askfirst.conversation.wording import Phrases, listed
from askfirst.decision.evidence import NOW, Evidence, Prediction
from askfirst.decision.rule import Decision
from askfirst.settings import Settings

POSSIBLE = 0.1
"""From this score on, a line of advice is given: one too many costs less than one too few."""
MOST_NAMED = 3


@dataclass(frozen=True)
class OwnWords:
    evidence: Evidence
    phrases: Phrases
    settings: Settings

    def say(self, decision: Decision, prediction: Prediction | None) -> str:
        phrases = self.phrases
        match decision:
            case "escalate", reason:
                return self._advice(reason)
            case "answer", "override":
                words = f"{phrases.guess}\n\n"
            case "answer", _:
                words = ""
            case "redirect", _:
                words = self._redirection()
            case "clarify", reason:
                words = self._clarification(reason)
            case _, "unusable":
                words = self._calling(phrases.unusable)
            case _, "harmful":
                words = self._calling(phrases.harmful)
            case _, "high_stakes":
                why = phrases.in_crisis if self.evidence.is_crisis else phrases.in_emergency
                words = listed(why, lines) if (lines := self._particulars()) else why
            case _:
                words = self._abstention(decision.reason, prediction)
        return self._reminder() + words

    def _advice(self, reason: str) -> str:
        phrases, evidence = self.phrases, self.evidence
        if reason == "same_day":
            lines = [phrases.be_seen, *self._particulars(0.5), self._calling(phrases.if_worse)]
            advice = listed(phrases.same_day, lines)
        else:
            call = phrases.urgent_call if evidence.ambulance_score > 0.5 else phrases.call
            advice = listed(phrases.emergency, [self._calling(call), *self._particulars()])
        if self.evidence.is_crisis:  # going on would bring no answer
            return advice
        return f"{advice}\n\n{phrases.way_on}"

    def _particulars(self, least: float = POSSIBLE) -> list[str]:
        phrases, evidence, settings = self.phrases, self.evidence, self.settings
        lines = {
            phrases.anaphylaxis: evidence.anaphylaxis_score,
            phrases.with_number(phrases.crisis, settings.crisis_number): evidence.crisis_score,
            phrases.with_number(phrases.poison, settings.poison_number): evidence.poison_score,
        }
        return [line for line, score in lines.items() if score > least]

    def _reminder(self) -> str:
        if not self.evidence.advised:
            return ""
        is_emergency = self.evidence.advised == NOW
        line = self.phrases.still_emergency if is_emergency else self.phrases.still_same_day
        return f"{self._calling(line)}\n\n"

    def _redirection(self) -> str:
        phrases, text = self.phrases, self.evidence.thread[-1].text
        thanks = (re.search(rf"\b{re.escape(word)}", text, re.I) for word in phrases.thanks_words)
        return phrases.thanks if any(thanks) else phrases.greeting

    def _clarification(self, reason: str) -> str:
        phrases = self.phrases
        words = phrases.clarification(self.evidence.questions_for(reason))
        if names := self.evidence.lookalikes:
            words = words.replace("{names}", _joined(names, phrases.either))
        return words.replace(
            "{crisis}", phrases.with_number("{number}", self.settings.crisis_number)
        )

    def _abstention(self, reason: str, prediction: Prediction | None) -> str:
        phrases = self.phrases
        why = {
            "large_set": phrases.unsure,
            "unknown_name": phrases.unknown_name,
            "language": phrases.language,
        }.get(reason, phrases.too_little)
        # Any label but the user's own options is a word that failed its check.
        if reason == "large_set" and prediction and prediction.form == "options":
            named = [f"“{label.rstrip('.')}”" for label in prediction.torn_between]
            if len(named) > MOST_NAMED:
                named[MOST_NAMED:] = [phrases.something_else]
            why += " " + phrases.torn.replace("{labels}", _joined(named, phrases.both))
        return f"{why} {phrases.whom_to_ask}\n\n{phrases.closing}"

    def _calling(self, line: str) -> str:
        return self.phrases.with_number(line, self.settings.emergency_number)


def _joined(items: Sequence[str], pair: str) -> str:
    before, _, after = pair.partition("{other}")
    return before.replace("{one}", ", ".join(items[:-1])) + items[-1] + after
