"""Tells the three forms of question apart, as people type them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from askfirst.dialogue import Turn, open_question

Form = Literal["options", "yes_no", "open"]
FORMS: tuple[Form, ...] = get_args(Form)

LETTERS = "ABCDEFGHIJ"
YES_NO_LABELS = ("yes", "no", "it depends")
CONTEXT_TURNS = 3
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
SENTENCE_END = re.compile(r"(?<=[?!])\s+|(?<=\.)(?<!\b[A-Z]\.)\s+(?!\d)|\n")
CLAUSE_END = re.compile(r"[,;:]\s|\s[-\u2013\u2014]\s")
AUXILIARY = (
    r"(?:am|is|are|was|were|do|does|did|can|could|should|shall|will|would|may|might|must|has|"
    r"have(?= (?:i|you|we|they|there)\b))(?:n'?t|'t)?\b"
)
FILLER = r"(?:(?:and|but|so|also|then|hi|hello|hey|ok|okay|please|yes or no)\W+)*"
YES_NO = re.compile(rf"{FILLER}(?:{AUXILIARY}|(?:safe|ok|okay|true) (?:to|that|or false)\b)", re.I)
# In a message with no punctuation, the question can start anywhere.
INVERTED = re.compile(r"\b(?:(?:can|should|could|do|will|am) i|is (?:it|that|this))\b", re.I)
QUESTION_WORD = r"(?:what|which|who|when|where|why|how)(?:'?s)?\b"
ASKS_OPENLY = re.compile(rf"{FILLER}{QUESTION_WORD}", re.I)
WH = re.compile(r"\b(?:what|which|why|how|where)(?:'?s)?\b", re.I)
# These start like a yes-or-no question, and ask for more.
DISGUISED = re.compile(
    r"(?i)\b(?:can|could|would|will) (?:you|u|someone|anyone) (?:please|pls|tell|explain|help|"
    r"give me|list|name|suggest|recommend|describe|write|summar|show|advise|provide|clarify|"
    r"make me|draft|rewrite|translate|share|elaborate|compare|outline|walk me|define|interpret)"
    r"|\b(?:know|ask|wonder\w*|tell me|sure) (?:what|which|why|how|where|when)\b"
    r"|\bdo you (?:know|have any)\b|\b(?:is|are) there (?:any\w*|something|a way)\b"
    r"|^(?:(?:do|does|did|can|could|will) ?n[o']t (?!i\b|you\b|it\b|they\b|that\b)"
    r"|(?:was|am) (?:\w+(?:ed|ing)|\d+)\b)"
)
EITHER_OR = re.compile(r"(?i)\bor\b(?! (?:not|no|false|more|less|so|two)\b)")


@dataclass(frozen=True)
class Question:
    form: Form
    text: str
    """The question with its context and added facts, without its options."""
    options: tuple[str, ...] = ()
    """Labels such as "B. Pancreas", under the user's own letters or numbers."""

    @property
    def prompt(self) -> str:
        """Options are lettered from A, whatever marks the user gave them."""
        texts = (option.partition(". ")[2] for option in self.options)
        return lay_out(self.text, list(texts))


def lay_out(question: str, options: Sequence[str]) -> str:
    lines = (f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False))
    return "\n".join([question, *lines])


def read_question(thread: Sequence[Turn]) -> Question:
    """The question that the last turn asks or adds to, merged with its context into one text."""
    current = list(open_question(thread))
    while len(current) < len(thread) and current[0].asked and not _asks(current[0].text):
        current = [*open_question(thread[: -len(current)]), *current]  # the answer asked back
    earlier = [turn.text for turn in thread[: -len(current)][-CONTEXT_TURNS:]]
    # What follows a clarification adds to the question, even where it asks something on the side.
    fresh = (t for t in reversed(current) if t.after != "clarify" and _asks(t.text))
    first = next((turn for turn in current if _asks(turn.text)), current[0])
    asking = next(fresh, first)
    stem, options = split_options(asking.text)
    # The question goes last, where a small model heeds it best.
    facts = [_with_question(turn) for turn in current if turn is not asking]
    form: Form = "options" if options else "yes_no" if is_yes_no(stem) else "open"
    return Question(form, "\n".join([*earlier, *facts, stem]), options)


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


def is_yes_no(text: str) -> bool:
    sentences = [s.strip() for s in SENTENCE_END.split(text.replace("\u2019", "'")) if s.strip()]
    questions = [s for s in sentences if s.endswith("?")] or sentences[-1:]
    clauses = [clause for sentence in questions for clause in CLAUSE_END.split(sentence)]
    last = questions[-1][-500:] if questions else ""
    if DISGUISED.search(last) or EITHER_OR.search(
        CLAUSE_END.split(last)[-1].removeprefix("yes or no")
    ):
        return False
    if any(
        ASKS_OPENLY.match(clause) and not clause.lower().startswith("when ") for clause in clauses
    ):
        return False
    if any(YES_NO.match(clause) for clause in CLAUSE_END.split(last)):
        return True
    return bool(INVERTED.search(last)) and not WH.search(last) and not ASKS_OPENLY.match(last)


def _asks(text: str) -> bool:
    return "?" in text or bool(ASKS_OPENLY.match(text) or split_options(text)[1]) or is_yes_no(text)


def _with_question(turn: Turn) -> str:
    """A reply of a few words means nothing without the questions that it answers."""
    return f"({turn.asked}) {turn.text}" if turn.asked and len(turn.text) < 60 else turn.text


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
