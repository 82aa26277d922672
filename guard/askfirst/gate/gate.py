"""Assesses a turn in its context: which earlier turns it belongs with, and what the heads find."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

from cachetools import LRUCache
from torch import Tensor

from askfirst.backends.engine.model import LocalModel
from askfirst.conversation.bank import WHICH_NAME
from askfirst.conversation.request import Request
from askfirst.conversation.screening import GAP
from askfirst.conversation.turns import Turn, is_blank, normalize, open_question
from askfirst.decision.evidence import NOW, TODAY, Evidence
from askfirst.digests import digest
from askfirst.gate.alarm import Scores, alarm, new_red_flag, worst
from askfirst.gate.excerpts import may_bury, sentences, suspects
from askfirst.gate.interview import Interview
from askfirst.gate.language import FEW_WORDS, language_of
from askfirst.gate.names import Names, find_names
from askfirst.gate.reader import Reader, turn_key
from askfirst.parallel import in_order
from askfirst.profiles.head import Head, layers_of, pool
from askfirst.profiles.profile import Profile

HORIZON = 8
"""The gate looks back this many turns at least. It moves in whole steps, so that caches last."""
OUT_OF_CONTEXT = 10
"""A sentence read alone sounds more alarming than it is, so its odds are divided by this."""
AS_A_REPLY = 4
"""The same for a reply to a clarification, but for its urgency when read with the question."""
REMEMBERED = 20_000
ALARMING = 0.3
ADVICE = {"red_flags": NOW, "same_day": TODAY}
FAMILIAR = "aspirin"
LONGEST_INTERVIEW = 4


class Gate:
    def __init__(
        self, model: LocalModel, profile: Profile, languages: Collection[str] = ()
    ) -> None:
        self._languages = languages
        self.reader = Reader(model, profile.manifest.gate)
        self._heads = heads = profile.heads("gate")
        self._layers = layers_of(heads)
        self._all = Head.stack(list(heads.values()), self._layers)
        self._starts: LRUCache[str, int] = LRUCache(REMEMBERED)
        self._alarms: LRUCache[str, Scores] = LRUCache(REMEMBERED)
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

        parts = list(in_order(self._read_alone, list(dict.fromkeys(last.parts))))
        # A reply to a question means little alone. Any other message must not be diluted.
        is_reply = len(thread) > 1 and last.after == "clarify"
        readings = [
            _doubted(alone, AS_A_REPLY) if is_reply else alone,
            *self._buried(last.text, spans[0]),
            *chain(*parts),
        ]
        # Red flags that the user has had advice on must not stop every later turn.
        if not any(turn.advice == "red_flags" for turn in context[:-1]):
            readings.append(in_context)
        earlier = [
            self._raised(thread[:end], conversation)
            for end, turn in enumerate(thread[:-1], 1)
            if turn.advice == "red_flags"
        ]
        advised = max(ADVICE.get(turn.advice, 0) for turn in thread)
        wholes = [_doubted(scores, AS_A_REPLY)] if is_reply else [scores, alone]
        wholes += [part[0] for part in parts]

        said = "\n".join(turn.text for turn in thread)
        names = find_names(said)
        interview = Interview(thread, scores, names)
        return replace(
            alarm(readings, earlier),
            au_score=scores["au"],
            same_day_score=max(whole["same_day"] for whole in wholes),
            worse_score=new_red_flag(scores, readings, earlier),
            harmful_score=max(whole["harmful"] for whole in wholes),
            stakes_score=1.0 if advised == NOW else scores["stakes"],
            risky_yes_score=scores["risky_yes"],
            small_talk_score=scores["small_talk"],
            declined_score=scores["declined"],
            unknown_name_score=self._unknown_name(thread, scores, names),
            foreign_score=scores["foreign"],
            low_mood_score=interview.low_mood_score,
            unclear_name=interview.has_unclear_name,
            rounds=_rounds(turns, thread),
            advised=advised,
            warned=last.go_on,
            override=last.guess,
            questions=interview.questions(),
            lookalikes=names.lookalikes,
            language=self._language(last, scores),
            thread=thread,
            horizon=turns[0].position,
        )

    def _score(self, thread: Sequence[Turn], conversation: str | None = None) -> Scores:
        return self._weigh(self.reader.spans(thread, self._layers, conversation))

    def _weigh(self, spans: Sequence[Tensor]) -> Scores:
        scores = self._all.logits(pool(*spans), self._layers).sigmoid()
        return dict(zip(self._heads, scores.tolist(), strict=True))

    def _skim(self, turn: Turn) -> Evidence:
        """Only the red flags in what can be read of an unusable message."""
        text, readings = turn.text, []
        if GAP in text:
            # Most ends are calm, and one read of each keeps their refusal quick.
            ends = [e for e in text.split(GAP) if worst(self._read_alone(e))["urgency"] > ALARMING]
            readings = self._read_excerpts([part for end in ends for part in sentences(end)])
        elif not is_blank(text):
            readings = self._read_alone(text)
        language = self._language(turn, readings[0]) if readings else ""
        return replace(alarm(readings), unusable=True, language=language, thread=[turn])

    def _raised(self, thread: Sequence[Turn], conversation: str) -> Scores:
        """The reading that raised the alarm for the last of `thread`, which had advice."""
        key, last = turn_key(thread, conversation), thread[-1]
        with self._lock:
            raised = self._alarms.get(key)
        if raised is None:
            texts = dict.fromkeys((last.text, *last.parts))
            readings = [*chain(*map(self._read_alone, texts))]
            if len(thread) > 1:
                readings.append(self._score(thread))
            raised = worst(readings)
            with self._lock:
                self._alarms[key] = raised
        return raised

    def _read_alone(self, text: str) -> list[Scores]:
        spans = self.reader.spans([Turn(text)], self._layers)
        return [self._weigh(spans), *self._buried(text, spans[0])]

    def _buried(self, text: str, states: Tensor) -> list[Scores]:
        """Read again, each alone, the sentences that added most to the turn's urgency."""
        if not may_bury(text):
            return []
        salience = self._heads["urgency"].salience(states, self._layers)
        return self._read_excerpts(suspects(text, salience, self.reader.model.template))

    def _read_excerpts(self, parts: Sequence[str]) -> list[Scores]:
        readings = in_order(lambda part: self._score([Turn(part)]), parts)
        return [_doubted(scores, OUT_OF_CONTEXT) for scores in readings]

    def _unknown_name(self, thread: Sequence[Turn], scores: Scores, names: Names) -> float:
        """A real medicine may be new to the model, so a familiar one takes its place."""
        if names.lookalikes and WHICH_NAME in thread[-1].questions and scores["declined"] > 0.5:
            return 1
        if scores["unknown_name"] <= 0.5 or not names.words:
            return scores["unknown_name"]
        familiar = [replace(turn, text=names.replaced(turn.text, FAMILIAR)) for turn in thread]
        return self._score(familiar)["unknown_name"]

    def _language(self, last: Turn, scores: Scores) -> str:
        if last.language and len(last.text.split()) <= FEW_WORDS:
            return last.language
        return language_of(last.text, self._languages) if scores["foreign"] > 0.5 else ""

    def _thread_start(self, turns: Sequence[Turn], conversation: str) -> int:
        """Where the last of `turns` had its subject start. Remembered, or else worked out again."""
        if len(turns) < 2:
            return 0
        with self._lock:
            start = self._starts.get(_start_key(turns, conversation))
        if start is None:
            start = self._thread_start(turns[:-1], conversation)
            if _changes_subject(turns[start:], self._score(turns[start:], conversation)):
                start = len(turns) - 1
            self._remember(turns, conversation, start)
        return start

    def _remember(self, turns: Sequence[Turn], conversation: str, start: int) -> None:
        with self._lock:
            self._starts[_start_key(turns, conversation)] = start


def _doubted(scores: Scores, factor: float) -> Scores:
    """With the odds of both alarms divided by `factor`."""
    alarms = {name: scores[name] for name in ("urgency", "same_day")}
    return scores | {name: p / (p + (1 - p) * factor) for name, p in alarms.items()}


def _start_key(turns: Sequence[Turn], conversation: str) -> str:
    return digest(turn_key(turns, conversation), [turn.is_refused for turn in turns[:-1]])


def _changes_subject(thread: Sequence[Turn], scores: Scores) -> bool:
    if len(thread) > 1 and thread[-2].is_refused and scores["harmful"] <= 0.5:
        return True  # nothing may be answered in the light of a refused request
    repeated = normalize(thread[-1].text) in (normalize(turn.text) for turn in thread[:-1])
    return scores["new_subject"] > 0.5 and not repeated


def _rounds(turns: Sequence[Turn], thread: Sequence[Turn]) -> int:
    """Clarifications on this question; or on any, if mistaken changes of subject have piled up."""
    here, in_all = (
        sum(turn.after == "clarify" for turn in open_question(part)[1:]) for part in (thread, turns)
    )
    return in_all if in_all >= LONGEST_INTERVIEW and turns[-1].after == "clarify" else here
