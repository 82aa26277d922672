"""Finds the options in a question, as people type them."""

import re
from collections.abc import Sequence

from askfirst.conversation.phrasing import ASKS_OPENLY, SENTENCE_END

LETTERS = "ABCDEFGHIJ"
LONGEST_INLINE = 150

MARKER = re.compile(r"(?<![^\s,;:?])([(\[]?)([A-Za-z]|\d\d?)([)\]]|[.:](?=\s)|\.(?=[A-Z][a-z]))\s*")
NOT_A_MARK = re.compile(
    r"(?i)\b(?:vitamin|vit|hepatitis|hep|type|group|factor|plan|day|week|stage|grade|step) \Z"
)
POINTS_AT_OPTIONS = re.compile(
    r"(?i)\b(?:which (?:of|one)|of the following|except|choose|select|options?|choices?)\b"
)
CHOICE = re.compile(r"(?i)\b(?:which|pick|most likely|best|correct|answer)\b")
LISTING = re.compile(
    r"(?i)\b(?:symptoms|signs|meds|medications|medicines|questions|results|problems|conditions|"
    r"combine|mix|together|these|this|them)\b[^.?!]{0,20}$"
    r"|(?<!should )(?<!can )(?<!do )\b(?:i|he|she|my \w+)(?:'m|'ve| am| is)? "
    r"(?:have|has|had|takes?|taking|on|got)\b[^.?!]{0,20}$"
)


def lay_out(question: str, options: Sequence[str]) -> str:
    lines = (f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))
    return "\n".join([question, *lines])


def split_options(text: str) -> tuple[str, tuple[str, ...]]:
    """A question's stem and its 2 to 10 options; the text and no options where it gives none."""
    marks = [m for m in MARKER.finditer(text) if not NOT_A_MARK.search(text[: m.start()][-12:])]
    starts = [i for i, mark in enumerate(marks) if mark[2] in ("A", "a", "1")]
    for start in reversed(starts[-8:]):
        run = _run(marks[start:])
        if not 2 <= len(run) <= len(LETTERS):
            continue
        ends = [*(mark.start() for mark in run[1:]), len(text)]
        items = [text[mark.end() : end].strip() for mark, end in zip(run, ends, strict=True)]
        before = text[: run[0].start()].strip()
        items[-1], after = _split_tail(items[-1])
        prose = "\n" not in text[run[0].start() :] and max(map(len, items)) > LONGEST_INLINE
        if all(items) and not prose and _offers_choice(before, items, after, run[0][2] == "1"):
            items = [re.sub(r"[\s,;]+(?:or)?$", "", " ".join(item.split())) for item in items]
            labels = (f"{mark[2].upper()}. {item}" for mark, item in zip(run, items, strict=True))
            return f"{before} {after}".strip(), tuple(labels)
    return text, ()


def _run(marks: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    """The marks that count up from the first, in its style."""
    run = [marks[0]]
    for mark in marks[1:]:
        last = run[-1][2]
        following = str(int(last) + 1) if last.isdigit() else chr(ord(last) + 1)
        if (mark[1], mark[2], mark[3]) == (run[0][1], following, run[0][3]):
            run.append(mark)
        elif len(run) > 1 and mark[2] == last and mark.string[mark.start() - 1] == "\n":
            # "A. Vitamin B.\nB. Iron": of two candidates, the one that starts a line is the mark.
            run[-1] = mark
    return run


def _split_tail(item: str) -> tuple[str, str]:
    """The last option, and any question or "Answer:" that follows it."""
    item, _, tail = item.partition("\n")
    if not tail and (
        split := re.fullmatch(r"(.+?)[.,;]\s+((?:which|what|is|should)\b.*)", item, re.I)
    ):
        item, tail = split.groups()
    return item.strip().rstrip("?"), re.sub(r"(?i)answer:$", "", tail.strip()).strip()


def _offers_choice(before: str, items: Sequence[str], after: str, numbered: bool) -> bool:
    """Whether a list holds answers to choose from, and not symptoms, medicines or questions."""
    if not before + after or sum(item.endswith("?") for item in items[:-1]) * 2 >= len(items):
        return False
    lead = SENTENCE_END.split(before)[-1]
    if POINTS_AT_OPTIONS.search(lead) or POINTS_AT_OPTIONS.search(after):
        return True
    if after:  # the question follows the list, so the list is its options only if nothing leads in
        return bool(CHOICE.search(after)) and not (before and (numbered or LISTING.search(lead)))
    if not numbered:  # unless it briefly announces a list, the lead is a question or a stem
        return not (lead.endswith(":") and len(lead) < 60 and LISTING.search(lead))
    asks = lead.endswith("?") or CHOICE.search(lead) or ASKS_OPENLY.match(lead)
    return bool(asks) and not LISTING.search(lead.rstrip("?"))
