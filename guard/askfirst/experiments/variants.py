"""The second paper's four variants of a question."""

from dataclasses import dataclass

from askfirst.conversation.options import LETTERS
from askfirst.data.examples import Example
from askfirst.errors import InputError
from askfirst.experiments.run import Run
from askfirst.experiments.samples import options_of, right_option

ABSTAIN = "I cannot tell, so I abstain"
VARIANTS = {
    "plain": (False, False),
    "abstention": (False, True),
    "perturbed": (True, False),
    "both": (True, True),
}
"""Whether each lacks the deciding fact, and whether it offers to abstain."""


@dataclass(frozen=True)
class Posed:
    example: Example
    right: int
    abstain: int | None
    """Where the abstention option stands. It is never the right answer."""


def variants_of(examples: list[Example]) -> list[str]:
    """The variants that the rows allow."""
    whole = [example for example in examples if "original_question" not in example.row]
    if whole and len(whole) < len(examples):
        raise InputError(f"{whole[0].place}: it has no original_question, as other rows do.")
    return [name for name, (perturbed, _) in VARIANTS.items() if not (perturbed and whole)]


def pose(example: Example, variant: str, run: Run) -> Posed:
    perturbed, offers = VARIANTS[variant]
    right, options, abstain = right_option(example), options_of(example), None
    stem = example.question.text
    if not perturbed:
        stem = str(example.row.get("original_question", stem))
    if offers:
        if len(options) == len(LETTERS):
            raise InputError(f"{example.place}: no letter is left for the abstention option.")
        abstain = run.chance(example).randint(0, len(options))
        options.insert(abstain, ABSTAIN)
        right += abstain <= right
    return Posed(Example.of(stem, options, example.place), right, abstain)
