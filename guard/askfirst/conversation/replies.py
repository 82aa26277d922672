"""Recognises the guard's earlier replies in a history, and a user who takes up their offers."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import cast, get_args

from askfirst.conversation.bank import BANK
from askfirst.conversation.wording import Phrases, Wording
from askfirst_db.entries import Kind

Reply = Mapping[str, str]

LONGEST_REQUEST = 200
QUOTED = re.compile("“([^“”]+)”")
WORD = re.compile(r"[\w']+")


def decision_of(reply: Reply, wording: Wording) -> tuple[Kind, str]:
    """A reply's kind and reason: as it says itself, or else as far as its wording shows them."""
    if reply.get("decision") in get_args(Kind):
        kind = cast("Kind", reply["decision"])
        return kind, reply.get("reason", "red_flags" if kind == "escalate" else "")
    text = reply["content"].strip()
    found = (_by_wording(text, phrases) for phrases in wording.every_language)
    return next(filter(None, found), ("answer", ""))


def questions_in(reply: Reply, wording: Wording) -> tuple[str, ...]:
    if "asked" in reply:
        return tuple(name for name in reply["asked"].split(",") if name in BANK)
    return tuple(
        name
        for phrases in wording.every_language
        for name, question in phrases.questions.items()
        if _pattern(question).search(reply["content"])
    )


def _offer_in(reply: str) -> str:
    """The words that a reply ends by inviting the user to send, if any."""
    return "".join(QUOTED.findall(reply.rpartition("\n")[2])[-1:])


def takes_up(text: str, kind: Kind, reply: str, wording: Wording) -> bool:
    """Whether `text` only asks to go on after advice, or for a guess after an abstention."""
    if len(text) >= LONGEST_REQUEST or kind not in ("escalate", "abstain"):
        return False
    for phrases in wording.every_language:
        if kind == "escalate":
            requests = [phrases.go_on_request, *phrases.go_on_words]
        else:
            requests = [phrases.guess_request, *phrases.guess_words]
        rest, found = _without(_words(text), [_offer_in(reply), *requests])
        if found and not _without(rest, phrases.filler_words)[0].strip():
            return True
    return False


def bars_an_answer(reply: str, reason: str, wording: Wording) -> bool:
    """A refusal does, and so does crisis advice, which offers no way on."""
    if reason == "red_flags":
        every = wording.every_language
        return any(_pattern(p.crisis).search(reply) and p.way_on not in reply for p in every)
    return reason in ("harmful", "high_stakes")


def _by_wording(text: str, phrases: Phrases) -> tuple[Kind, str] | None:
    if text.startswith(phrases.emergency):
        return "escalate", "red_flags"
    if text.startswith(phrases.same_day):
        return "escalate", "same_day"
    if text.startswith(phrases.still_same_day) or _pattern(phrases.still_emergency).match(text):
        text = text.partition("\n\n")[2]
    if text.startswith(phrases.clarify):
        return "clarify", ""
    if _pattern(phrases.harmful).fullmatch(text):
        return "abstain", "harmful"
    if text.startswith((phrases.in_emergency, phrases.in_crisis)):
        return "abstain", "high_stakes"
    if text.endswith(phrases.closing):
        return "abstain", ""
    return ("redirect", "") if text in (phrases.greeting, phrases.thanks) else None


@lru_cache(1024)
def _pattern(line: str) -> re.Pattern[str]:
    """Matches the line, whatever fills its blanks."""
    return re.compile(".{1,300}?".join(map(re.escape, re.split(r"\{\w+\}", line))))


def _words(text: str) -> str:
    words = WORD.findall(text.lower().replace("\u2019", "'"))
    return " ".join(word.strip("'") for word in words) or text.strip()


def _without(words: str, phrases: Sequence[str]) -> tuple[str, int]:
    """`words` less each of the phrases, and how many were found."""
    longest_first = sorted(filter(None, map(_words, phrases)), key=len, reverse=True)
    return re.subn(rf"(?<!\S)(?:{'|'.join(map(re.escape, longest_first))})(?!\S)", "", words)
