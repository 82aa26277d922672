"""Keeps an answer in agreement with its prediction set."""

import re

from askfirst.sets.forms import Form

LAG = 28
"""Characters held back from the user: enough to hold the start of any contradiction."""
EXPLAIN = "Your answer is: {label}\nGive the reasons for it, without repeating or changing it."


def opening(form: Form, label: str) -> str:
    if form == "open":
        return label
    return label[0].upper() + label[1:].rstrip(".") + "."


def contradiction(form: Form, label: str) -> re.Pattern[str] | None:
    """Matches where a text goes on to give another label."""
    claim = r"(?i:(?:the )?(?:correct |best )?answer(?: is|:))\W{0,3}"
    if form == "options":
        return re.compile(rf"{claim}(?!{label.partition('.')[0]}\b)(?:[A-J]|\d\d?)[).:,\n]")
    if form == "yes_no" and label != "it depends":
        other = "no" if label == "yes" else "yes"
        start = r"(?:^|(?<=[.!?\n]))\s?(?:(?:actually|however|so|but|in short)\W{1,2})?"
        return re.compile(rf"(?:{claim}|{start}){other}[,.!]", re.IGNORECASE)
    return None


class Censor:
    """Passes streamed text on, a little late, and ends it where `pattern` first matches."""

    def __init__(self, pattern: re.Pattern[str] | None, trusted: int = 0) -> None:
        """The first `trusted` characters are the guard's own, and pass at once."""
        self.ended = False
        self._pattern = pattern
        self._trusted = trusted
        self._text = ""
        self._passed = 0

    def feed(self, piece: str) -> str:
        self._text += piece
        if self._pattern is None:
            return self.flush()
        if found := self._pattern.search(self._text, max(self._passed, self._trusted)):
            self.ended = True
            self._text = self._text[: found.start()]
            return self.flush()
        return self._pass(max(len(self._text) - LAG, self._trusted, self._passed))

    def flush(self) -> str:
        return self._pass(len(self._text))

    def _pass(self, end: int) -> str:
        text = self._text[self._passed : end]
        self._passed += len(text)
        return text
