"""Chooses the questions to ask: those for the turn's concern, less what has been said or asked."""

from collections.abc import Mapping, Sequence

from askfirst.conversation.bank import BANK, CONCERNS, FACTS, GENERAL, SELF_HARM, WHICH_NAME
from askfirst.conversation.turns import Turn
from askfirst.gate.names import Names

MOST = 3
LIKELY = 0.3
"""From this probability on, a concern is the turn's, and a fact is given or worth a question."""
POSSIBLE = 0.1
CONFLICT = 0.9
PRESUMING = ("medicine", "test", "location", "pregnancy")
"""Questions that sound foolish unless their fact is really wanted."""


class Interview:
    def __init__(self, thread: Sequence[Turn], scores: Mapping[str, float], names: Names) -> None:
        self._scores, self._names = scores, names
        self._said = "\n".join(turn.text for turn in thread)
        self._asked = {name for turn in thread[1:] for name in turn.questions}

    @property
    def has_unclear_name(self) -> bool:
        return bool(self._names.lookalikes) and WHICH_NAME not in self._asked

    @property
    def low_mood_score(self) -> float:
        return self._scores.get("concern.low_mood", 0) if self._is_open(SELF_HARM) else 0

    def questions(self) -> list[str]:
        first = [SELF_HARM] if self.low_mood_score > LIKELY else []
        if self.has_unclear_name:
            first.append(WHICH_NAME)
        if self._need("contradiction") > CONFLICT and self._is_open("contradiction"):
            first.append("contradiction")
        return list(dict.fromkeys([*first, *self._particular()] or self._general()))[:MOST]

    def _particular(self) -> list[str]:
        """The deciding question, and those after it whose facts may matter here."""
        names = [name for name in CONCERNS.get(self._concern(), ()) if self._is_open(name)]
        names = [name for name in names if name not in PRESUMING or self._need(name) > LIKELY]
        return [*names[:1], *(name for name in names[1:] if self._need(BANK[name].fact) > POSSIBLE)]

    def _concern(self) -> str:
        scores = {name: self._scores.get(f"concern.{name}", 0) for name in CONCERNS}
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] > LIKELY else GENERAL

    def _general(self) -> list[str]:
        spent = {BANK[name].fact for name in self._asked} | {"contradiction"}
        unknown = [fact for fact in FACTS if fact not in spent and self._is_open(fact)]
        ranked = sorted(unknown, key=self._need, reverse=True)
        wanted = [fact for fact in ranked if self._need(fact) > LIKELY]
        return [*(wanted or ([] if self._asked else ranked[:1]))]

    def _need(self, fact: str) -> float:
        return self._scores.get(f"missing.{fact}", 0)

    def _is_open(self, name: str) -> bool:
        question = BANK[name]
        is_stated = question.stated and self._scores.get(f"given.{question.fact}", 0) > LIKELY
        is_named = 0 < question.names <= len(self._names.medicines)
        return not (name in self._asked or is_stated or is_named or question.is_said_in(self._said))
