"""Renders messages for the page. Nothing that a user or a model wrote can become markup."""

import html
import string
from collections.abc import Mapping
from typing import Any

from askfirst_ui.chat import words

# As character references, these mean nothing to Markdown or to HTML.
_VERBATIM = {ord(c): f"&#{ord(c)};" for c in string.punctuation} | {ord("\n"): "<br>"}
_NO_LINKS = {ord(c): f"&#{ord(c)};" for c in "<>&[]`~\\$:@"}


def user(text: str) -> str:
    return f"<p>{text.translate(_VERBATIM)}</p>"


def assistant(text: str, facts: Mapping[str, Any] | None, threshold: float) -> str:
    """A reply keeps its lists and emphasis. Its decision follows, with the figures folded away."""
    body = text.translate(_NO_LINKS).replace("www.", "www&#46;")
    return f"{body}\n\n{_verdict(facts, threshold)}" if facts else body


def notice(text: str) -> str:
    return f'<div class="notice">{user(text)}</div>'


def _verdict(facts: Mapping[str, Any], threshold: float) -> str:
    decision, score, labels = facts["decision"], facts["au_score"], facts["prediction_set"]
    guess = facts["reason"] == "override"
    clarity = words.VAGUE if score > threshold else words.CLEAR
    figures = {
        words.AU_SCORE: words.AU_VALUE.format(score=score, threshold=threshold),
        words.URGENCY: f"{facts['urgency_score']:.2f}",
        words.SET: words.NO_SET if labels is None else "; ".join(labels) or words.EMPTY_SET,
        words.TURN: facts["turn_id"],
    }
    rows = "".join(
        f"<dt>{name}</dt><dd>{html.escape(' '.join(value.split()))}</dd>"
        for name, value in figures.items()
    )
    return (
        f'<details class="verdict {"abstain" if guess else decision}"><summary>'
        f"<b>{words.GUESS if guess else words.DECISIONS[decision]}</b> "
        f"{'' if decision in ('escalate', 'redirect') else clarity}</summary>"
        f"<dl>{rows}</dl></details>"
    )
