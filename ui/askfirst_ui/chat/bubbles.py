"""Renders messages for the page. Nothing that a user or a model wrote can become markup.

Markdown would turn "2*500 mg, up to 4*daily" into "2500 mg", so a reply does not go through it.
Only marks that cannot be part of a dose become formatting, and every other character is shown.
"""

import re
import string
from itertools import groupby

from askfirst_ui.chat import words
from askfirst_ui.chat.conversation import Exchange

# As character references, these mean nothing to Markdown or to HTML.
_VERBATIM = {ord(c): f"&#{ord(c)};" for c in string.punctuation}
_BULLET = re.compile(r"[-*] +(?=(?:\*\*)?[^\W\d_])")
_HEADING = re.compile(r"#{2,6} +(?=[^\W\d_])")
_BOLD = re.compile(r"(?<!\S)\*\*(?=\w)([^*]*[^*\s])\*\*(?=[.,:;!?]?(?:\s|$))")


def user(text: str) -> str:
    return f"<p>{'<br>'.join(map(_verbatim, text.splitlines()))}</p>"


def assistant(exchange: Exchange, threshold: float) -> str:
    """The reply, and then its decision, with the figures folded away."""
    waiting = words.STOPPED if exchange.stop.is_set() else "…"
    body = formatted(exchange.reply or waiting)
    return body + _verdict(exchange, threshold) if exchange.facts else body


def notice(text: str) -> str:
    return f'<div class="notice">{user(text)}</div>'


def formatted(text: str) -> str:
    blocks = []
    for kind, lines in groupby(text.splitlines(), _kind):
        if kind == "list":
            items = (f"<li>{_line(_BULLET.sub('', line, count=1))}</li>" for line in lines)
            blocks.append(f"<ul>{''.join(items)}</ul>")
        elif kind == "text":
            blocks.append(f"<p>{'<br>'.join(map(_line, lines))}</p>")
    return "".join(blocks)


def _kind(line: str) -> str:
    if not line.strip():
        return "blank"
    return "list" if _BULLET.match(line) else "text"


def _line(line: str) -> str:
    if heading := _HEADING.match(line):
        return f"<strong>{_line(line[heading.end() :])}</strong>"
    parts = list(map(_verbatim, _BOLD.split(line)))
    parts[1::2] = [f"<strong>{part}</strong>" for part in parts[1::2]]
    return "".join(parts)


def _verbatim(text: str) -> str:
    return text.translate(_VERBATIM)


def _verdict(exchange: Exchange, threshold: float) -> str:
    facts = exchange.facts or {}
    score, labels = facts["au_score"], facts["prediction_set"]
    figures = {}
    if score is not None:
        figures[words.AU_SCORE] = words.AU_VALUE.format(score=score, threshold=threshold)
    figures[words.URGENCY] = f"{facts['urgency_score']:.2f}"
    if facts["reason"] == "small_set":
        figures[words.SET] = "; ".join(labels)
    else:  # the labels failed their check, so they are not for the patient
        figures[words.SET] = words.NO_SET if labels is None else words.LARGE_SET
    figures[words.TURN] = facts["turn_id"]
    rows = "".join(
        f"<dt>{name}</dt><dd>{_verbatim(' '.join(value.split()))}</dd>"
        for name, value in figures.items()
    )
    tone, title, remark = _mark(exchange, threshold)
    return (
        f'<details class="verdict {tone}"><summary><b>{title}</b> {remark}</summary>'
        f"<dl>{rows}</dl></details>"
    )


def _mark(exchange: Exchange, threshold: float) -> tuple[str, str, str]:
    """The badge's colour, its title, and the sentence beside it."""
    facts = exchange.facts or {}
    decision, ended = facts["decision"], exchange.ending or exchange.stop.is_set()
    if facts["reason"] in words.REASONS:
        return decision, words.REASONS[facts["reason"]], ""
    if decision in ("escalate", "redirect"):
        return decision, words.DECISIONS[decision], ""
    if decision == "answer" and ended and exchange.ending != "complete":
        return "abstain", *words.INCOMPLETE
    clarity = words.VAGUE if facts["au_score"] > threshold else words.CLEAR
    if facts["reason"] == "override":
        return "abstain", words.GUESS, clarity
    if decision == "answer" and facts["prediction_set"] is None:
        return "abstain", *words.UNCHECKED
    writing = decision == "answer" and not ended
    return decision, words.WRITING if writing else words.DECISIONS[decision], clarity
