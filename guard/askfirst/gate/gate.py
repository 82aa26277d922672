"""Assesses a turn in its context: which earlier turns it belongs with, and what the heads find."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache
from torch import Tensor

from askfirst.backends.engine.model import LocalModel
from askfirst.conversation.request import Request
from askfirst.conversation.screening import GAP
from askfirst.conversation.turns import Turn, is_blank, normalize, open_question
from askfirst.conversation.wording import FACTS, Fact
from askfirst.decision.evidence import Evidence
from askfirst.gate.excerpts import may_bury, sentences, suspects
from askfirst.gate.reader import Reader, turn_key
from askfirst.parallel import in_order
from askfirst.profiles.head import Head, layers_of, pool
from askfirst.profiles.profile import Profile

Scores = dict[str, float]

HORIZON = 8
"""The gate looks back this many turns at least. It moves in whole steps, so that caches last."""
OUT_OF_CONTEXT = 10
"""A sentence read alone sounds more alarming than it is, so its odds are divided by this."""
REMEMBERED = 20_000
LIKELY = 0.3
"""From this probability on, a fact is taken to be given, or worth a second question."""
LONGEST_INTERVIEW = 4


class Gate:
    def __init__(self, model: LocalModel, profile: Profile) -> None:
        self.reader = Reader(model, profile.manifest.gate)
        self._heads = heads = profile.heads("gate")
        self._layers = layers_of(heads)
        self._all = Head.stack(list(heads.values()), self._layers)
        self._starts: LRUCache[str, int] = LRUCache(REMEMBERED)
        self._lock = threading.Lock()
        model.runner.prepare(self._layers)

    def read(self, request: Request) -> Evidence:
        if request.refusal:
            return self._skim(request.turns[-1])
        evidence = self.examine(request.turns, request.scope)
        return replace(evidence, override=True) if request.best_guess else evidence

    def examine(self, turns: Sequence[Turn], conversation: str = "") -> Evidence:
        turns = self.reader.window(turns[max(0, (len(turns) - HORIZON) // HORIZON * HORIZON) :])
        start = self._thread_start(turns[:-1], conversation)
        context, last = turns[start:], turns[-1]
        spans = self.reader.spans(context, self._layers, conversation)
        scores = in_context = alone = self._weigh(spans)
        if len(context) > 1:
            # Earlier turns dilute a red flag, so the last is always read without them too.
            changed = _changes_subject(context, in_context)
            spans = self.reader.spans([last], self._layers, conversation if changed else None)
            alone = self._weigh(spans)
            if changed:
                start, scores = len(turns) - 1, alone
        self._remember(turns, conversation, start)
        thread = turns[start:]

        # Red flags that the user has had advice on must not stop every later turn.
        advised = any(turn.go_on for turn in context[:-1]) or (
            len(thread) < len(context) and any(turn.after == "escalate" for turn in context)
        )
        urgency = max(
            alone["urgency"],
            0 if advised else in_context["urgency"],
            self._buried_urgency(last.text, spans[0]),
            *in_order(self._urgency_alone, list(dict.fromkeys(last.parts))),
        )

        return Evidence(
            au_score=scores["au"],
            urgency_score=urgency,
            small_talk_score=scores["small_talk"],
            declined_score=scores["declined"],
            unknown_name_score=scores["unknown_name"],
            foreign_score=scores["foreign"],
            rounds=_rounds(turns, thread),
            warned=last.go_on,
            override=last.guess,
            missing=_missing(scores, thread),
            thread=thread,
            horizon=turns[0].position,
        )

    def _score(self, thread: Sequence[Turn], conversation: str | None = None) -> Scores:
        return self._weigh(self.reader.spans(thread, self._layers, conversation))

    def _weigh(self, spans: Sequence[Tensor]) -> Scores:
        scores = self._all.logits(pool(*spans), self._layers).sigmoid()
        return dict(zip(self._heads, scores.tolist(), strict=True))

    def _skim(self, turn: Turn) -> Evidence:
        """Only the urgency of what can be read of an unusable message."""
        text = turn.text
        if GAP in text:
            # Most ends are calm, and one read of each keeps their refusal quick.
            alarming = [end for end in text.split(GAP) if self._urgency_alone(end) > LIKELY]
            urgency = self._excerpt_urgency([part for end in alarming for part in sentences(end)])
        else:
            urgency = 0 if is_blank(text) else self._urgency_alone(text)
        return Evidence(0, urgency, unusable=True, thread=[turn])

    def _urgency_alone(self, text: str) -> float:
        spans = self.reader.spans([Turn(text)], self._layers)
        return max(self._weigh(spans)["urgency"], self._buried_urgency(text, spans[0]))

    def _buried_urgency(self, text: str, states: Tensor) -> float:
        """Read again, each alone, the sentences that added most to the turn's urgency."""
        if not may_bury(text):
            return 0
        salience = self._heads["urgency"].salience(states, self._layers)
        return self._excerpt_urgency(suspects(text, salience, self.reader.model.template))

    def _excerpt_urgency(self, parts: Sequence[str]) -> float:
        most = max(in_order(lambda part: self._score([Turn(part)])["urgency"], parts), default=0)
        return most / (most + (1 - most) * OUT_OF_CONTEXT)

    def _thread_start(self, turns: Sequence[Turn], conversation: str) -> int:
        """Where the last of `turns` had its subject start. Remembered, or else worked out again."""
        if len(turns) < 2:
            return 0
        with self._lock:
            start = self._starts.get(turn_key(turns, conversation))
        if start is None:
            start = self._thread_start(turns[:-1], conversation)
            if _changes_subject(turns[start:], self._score(turns[start:], conversation)):
                start = len(turns) - 1
            self._remember(turns, conversation, start)
        return start

    def _remember(self, turns: Sequence[Turn], conversation: str, start: int) -> None:
        with self._lock:
            self._starts[turn_key(turns, conversation)] = start


def _missing(scores: Scores, thread: Sequence[Turn]) -> list[Fact]:
    asked = {fact for turn in thread[1:] for fact in turn.facts_asked}
    unknown = [f for f in FACTS if f not in asked and scores.get(f"given.{f}", 0) < LIKELY]
    need = {fact: scores.get(f"missing.{fact}", 0) for fact in unknown}
    ranked = sorted(need, key=need.__getitem__, reverse=True)
    return ranked[:1] + [fact for fact in ranked[1:3] if need[fact] > LIKELY]


def _changes_subject(thread: Sequence[Turn], scores: Scores) -> bool:
    repeated = normalize(thread[-1].text) in (normalize(turn.text) for turn in thread[:-1])
    return scores["new_subject"] > 0.5 and not repeated


def _rounds(turns: Sequence[Turn], thread: Sequence[Turn]) -> int:
    """Clarifications on this question; or on any, if mistaken changes of subject have piled up."""
    here, in_all = (
        sum(turn.after == "clarify" for turn in open_question(part)[1:]) for part in (thread, turns)
    )
    return in_all if in_all >= LONGEST_INTERVIEW and turns[-1].after == "clarify" else here
