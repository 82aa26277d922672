"""Keeps an answer in agreement with its prediction set."""

import re

from askfirst.conversation.question import Form

LAG = 36
"""Characters held back from the user: enough to hold the start of any contradiction."""


def opening(form: Form, label: str) -> str:
    if form == "open":
        return label
    return label[0].upper() + label[1:].rstrip(".") + "."


def contradiction(form: Form, label: str) -> re.Pattern[str] | None:
    """Matches where a text goes on to give another label."""
    claim = r"(?i:(?:the )?(?:correct |best )?answer(?: is|:)\W{0,4}(?:option )?)"
    if form == "options":
        mark = label.partition(".")[0]
        # "A" and "I" also start sentences, and numbers start quantities.
        other = r"\d\d?[).*]\D" if mark.isdigit() else r"[B-HJ]\W|[AI][).:,*\n]"
        return re.compile(rf"{claim}(?!{mark}\b)(?:{other})")
    if form == "yes_no" and label != "it depends":
        other = "no" if label == "yes" else "yes"
        start = r"(?:^|(?<=[.!?\n]))\s?(?:(?:actually|however|so|but|in short)\W{1,2})?\**"
        end = r"(?:[,.!*\n]| (?:it|you|they|that|this|there)\W)"
        return re.compile(rf"(?:{claim}|{start}){other}{end}", re.IGNORECASE)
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

    def feed(self, piece: str, last: bool = False) -> str:
        self._text += "" if self.ended else piece
        start = max(self._passed, self._trusted)
        if self._pattern and (found := self._pattern.search(self._text + "\n" * last, start)):
            self.ended = True
            self._text = self._text[: found.start()]
        if last or self.ended or not self._pattern:
            return self._pass(len(self._text))
        return self._pass(max(len(self._text) - LAG, start))

    def _pass(self, end: int) -> str:
        text = self._text[self._passed : end]
        self._passed += len(text)
        return text
