"""ASK4CONF (Tian et al. 2023): the model says how likely it is that a question is clear."""

import re
from collections.abc import Sequence

from askfirst.data.examples import Example
from askfirst.experiments.respondents import Respondent
from askfirst.experiments.run import Run
from askfirst.training.controls import text_of

SYSTEM = "You judge health questions, and do not answer them."
ASK = "How likely is it that this question is clear enough to answer? Give a number from 0 to 1."
# Small models answer the question instead, unless the number is begun for them.
OPENING = "The probability is 0."
TOKENS = 8
NUMBER = re.compile(r"(\d*\.\d+|\d+)\s*(%?)")
UNREAD = 0.5


def stated_ambiguity(respondent: Respondent, example: Example) -> float | None:
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"{text_of(example)}\n\n{ASK}"},
    ]
    clarity = read_probability(respondent.say(messages, TOKENS, OPENING)[0])
    return None if clarity is None else 1 - clarity


def read_probability(reply: str) -> float | None:
    unfinished = reply.startswith(OPENING) and not reply.removeprefix(OPENING)[:1].isdigit()
    if unfinished or not (found := NUMBER.search(reply)):
        return None
    value = float(found[1]) / (100 if found[2] else 1)
    return value if value <= 1 else None


def ask4conf(
    respondent: Respondent, examples: Sequence[Example], run: Run
) -> tuple[list[float], int]:
    """The scores, and how many replies held no probability."""
    job = respondent.identity, SYSTEM, ASK, OPENING, TOKENS
    stated = run.each("ASK4CONF", job, lambda e: stated_ambiguity(respondent, e), examples)
    return [UNREAD if score is None else score for score in stated], stated.count(None)


def unread_note(count: int) -> str:
    return f"{count} ASK4CONF replies held no probability, and count as {UNREAD}." if count else ""
