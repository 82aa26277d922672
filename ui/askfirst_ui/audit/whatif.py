"""What the guard's own rule would have decided under another threshold or alpha."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from askfirst.conversation.question import YES_NO_LABELS
from askfirst.decision.conformal import Calibration, prediction_set
from askfirst.decision.evidence import Evidence
from askfirst.decision.rule import PASSES, Decision, Policy, decide
from askfirst.settings import Score
from askfirst_db import Entry
from askfirst_db.entries import NONE_OF_THESE


@dataclass
class Comparison:
    same: int = 0
    changed: list[tuple[Entry, Decision]] = field(default_factory=list)
    unknown: list[tuple[Entry, str]] = field(default_factory=list)
    """With why the log cannot tell: a key of `words.UNKNOWN`."""

    @property
    def turns(self) -> int:
        return self.same + len(self.changed) + len(self.unknown)

    @property
    def moves(self) -> Counter[tuple[str, str]]:
        return Counter((entry.decision, decision.kind) for entry, decision in self.changed)

    @property
    def doubts(self) -> Counter[str]:
        return Counter(why for _, why in self.unknown)


class WhatIf:
    """A setting that is None stays as each turn had it. `profiles` is `AuditLog.profiles()`."""

    def __init__(
        self, profiles: Iterable[dict[str, Any]], threshold: float | None, alpha: float | None
    ) -> None:
        self.threshold, self.alpha = threshold, alpha
        self._calibrations: dict[tuple[str, str | None], list[Calibration]] = defaultdict(list)
        for profile in profiles:
            for form, data in profile["calibrations"].items():
                calibration = Calibration(data["probabilities"], data["truths"])
                self._calibrations[profile["profile"], form].append(calibration)
        self._cutoffs: dict[tuple[Any, ...], float | None] = {}

    def compare(self, entries: Iterable[Entry]) -> Comparison:
        comparison = Comparison()
        for entry in entries:
            decision = self._redecide(entry)
            if isinstance(decision, str):
                comparison.unknown.append((entry, decision))
            elif decision is None or decision.kind == entry.decision:
                comparison.same += 1
            else:
                comparison.changed.append((entry, decision))
        return comparison

    def _redecide(self, entry: Entry) -> Decision | str | None:
        """The new decision, or why there is none, or None where the settings play no part."""
        if entry.reason == "tool_step":
            return None
        try:
            evidence, logged = Evidence(**entry.evidence), Policy(**entry.policy)
        except TypeError:
            return "no_scores"
        policy = logged if self.threshold is None else replace(logged, threshold=self.threshold)
        gate = decide(evidence, policy)
        if gate != PASSES:
            return None if gate == decide(evidence, logged) else gate
        if entry.probabilities is None:
            # A turn that passed the gate and got no set then would get none now.
            return None if decide(evidence, logged) == PASSES else "no_set"
        if self.alpha in (None, entry.alpha):
            return None
        if entry.alpha is None:
            return "certified"
        score: Score = "aps" if entry.conformal_score == "aps" else "lac"
        key = (entry.profile, entry.form, entry.alpha, entry.cutoff, score)
        if key not in self._cutoffs:
            self._cutoffs[key] = self._cutoff(entry, score)
        if (cutoff := self._cutoffs[key]) is None:
            return "no_calibration"
        # The labels may be erased. The rule reads their number, yes, no and "none of these".
        indices = range(len(entry.probabilities))
        labels = [NONE_OF_THESE if index == entry.none_label else "" for index in indices]
        if entry.form == "yes_no":
            labels = list(YES_NO_LABELS)
        chosen = prediction_set(labels, entry.probabilities, cutoff, score, entry.draw or 0)
        return decide(evidence, policy, chosen)

    def _cutoff(self, entry: Entry, score: Score) -> float | None:
        if self.alpha is None or entry.alpha is None or entry.cutoff is None:
            return None
        # A profile can be calibrated again. The turn's calibration is one that gives its cutoff.
        cutoffs = {
            calibration.cutoff(self.alpha, score)
            for calibration in self._calibrations[entry.profile, entry.form]
            if math.isclose(calibration.cutoff(entry.alpha, score), entry.cutoff)
        }
        return cutoffs.pop() if len(cutoffs) == 1 else None
