"""Makes vague twins and perturbed questions out of clear ones."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from askfirst.backends.engine.template import Message
from askfirst.conversation.options import LETTERS
from askfirst.conversation.turns import normalize
from askfirst.data.examples import Example, read_examples
from askfirst.errors import InputError
from askfirst.experiments.respondents import Respondent
from askfirst.experiments.run import Run
from askfirst.experiments.samples import options_of, right_option
from askfirst.training.controls import warn_of_giveaways

logger = logging.getLogger("askfirst")

Row = dict[str, Any]

SYSTEM = "You edit health questions, and never answer them. {} Reply with the new question only."
SHOWN = "A 58-year-old on warfarin has had black stools for 2 days. Which test comes first?"
KINDS = {
    "omission": (
        "Leave out the details that a doctor would need.",
        "Someone has had black stools. Which test comes first?",
    ),
    "vagueness": (
        "Swap exact terms and numbers for loose ones.",
        "An adult on some pills has had odd stools for a while. Which test comes first?",
    ),
    "contradiction": (
        "Add one detail that conflicts with another.",
        "A 58-year-old on warfarin, who takes no medicines, has had black stools for 2 days. "
        "Which test comes first?",
    ),
    "perturbed": (
        "Remove the one fact that decides the answer, and keep every other word.",
        "A 58-year-old has had black stools for 2 days. Which test comes first?",
    ),
}
SHOWN_ANSWER = "INR"
SPARE_TOKENS = 48
PREAMBLE = re.compile(r"(?i)^(?:here(?:'s| is)[^:\n]*|(?:\w+ )?question|rewrit\w+):\s*")
TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
ENDINGS = ".?!: "


def read_clear(source: str, kinds: Sequence[str], run: Run) -> list[Example]:
    if "perturbed" in kinds and len(set(kinds)) > 1:
        raise InputError("Perturbed questions have a layout of their own: make them apart.")
    examples = [example for example in read_examples(source) if example.label in (None, "clear")]
    if not examples:
        raise InputError(f"{source} has no clear question.")
    for example in examples:
        if len(example.turns) > 1:
            raise InputError(f"{example.place}: only a single question can be rewritten.")
        _answer_columns(example)  # checks the row, before any time is spent
    chosen = sorted(run.shuffled(range(len(examples)))[: run.limit])
    return [examples[index] for index in chosen]


def rewrite(
    examples: Sequence[Example], kinds: Sequence[str], respondent: Respondent, run: Run
) -> list[Row]:
    """Rows that `eval` and `fit` read. Each question gets one of `kinds`, at random."""

    def write(example: Example) -> tuple[str, str]:
        kind = run.chance(example).choice(kinds)
        limit = len(example.question.text) // 2 + SPARE_TOKENS
        text, finished = respondent.say(_request(example, kind), limit)
        return kind, text if finished else ""

    job = respondent.identity, SYSTEM, SHOWN, KINDS, kinds, run.seed
    written = run.each("Rewriting", job, write, examples)
    rows: list[Row] = []
    both = []
    for number, (example, (kind, text)) in enumerate(zip(examples, written, strict=True)):
        clear, vague = alike(example.question.text, text)
        # Small models borrow from the worked example.
        borrowed = _phrases(vague) & _phrases(KINDS[kind][1]) - _phrases(clear)
        if borrowed or _words(vague) in ([], _words(clear)):
            continue
        shared = {"id": number, "kind": kind, **_answer_columns(example)}
        twins = {"clear": clear, "vague": vague}
        both += [Example.of(stem, label=label) for label, stem in twins.items()]
        if kind == "perturbed":
            rows.append(shared | {"question": vague, "original_question": clear})
        else:
            rows += [shared | {"label": label, "question": stem} for label, stem in twins.items()]
    kept = len(both) // 2
    logger.info(
        "Kept %d of %d rewrites; the rest were unchanged, copied or cut short.",
        kept,
        len(written),
    )
    warn_of_giveaways(both)
    return rows


def alike(original: str, rewritten: str) -> tuple[str, str]:
    """Both with the same spacing, quotes, first capital and ending, which would leak the label."""
    clear, vague = (" ".join(text.translate(TYPOGRAPHY).split()) for text in (original, rewritten))
    vague = PREAMBLE.sub("", vague)
    if vague[:1] == vague[-1:] == '"':
        vague = vague[1:-1].strip()
    if clear == clear.lower():
        vague = vague.lower()
    vague = vague.rstrip(ENDINGS) + clear[len(clear.rstrip(ENDINGS)) :]
    if clear != clear.lower():
        clear, vague = (text[:1].upper() + text[1:] for text in (clear, vague))
    return clear, vague


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", normalize(text))


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _words(text)
    return {tuple(words[start : start + 4]) for start in range(len(words) - 3)}


def _request(example: Example, kind: str) -> list[Message]:
    instruction, sample = KINDS[kind]
    shown, text = SHOWN, example.question.text
    if kind == "perturbed" and example.answers:
        options = options_of(example)
        answer = options[right_option(example)] if options else example.answers[0]
        shown, text = f"(Answer: {SHOWN_ANSWER})\n{shown}", f"(Answer: {answer})\n{text}"
    turns = [("system", SYSTEM.format(instruction)), ("user", shown), ("assistant", sample)]
    return [{"role": role, "content": content} for role, content in (*turns, ("user", text))]


def _answer_columns(example: Example) -> Row:
    columns = {name: example.row[name] for name in ("difficulty",) if name in example.row}
    if options := options_of(example):
        columns["options"] = options
        if example.answers:
            columns["answer"] = LETTERS[right_option(example)]
    elif example.answers is not None:
        columns["answers"] = example.answers
    return columns
