"""The second paper's experiment: prediction sets, and abstaining when it is offered."""

import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from askfirst.conversation.options import LETTERS
from askfirst.data.examples import Example, read_examples
from askfirst.decision.conformal import quantile
from askfirst.errors import InputError
from askfirst.experiments.outcomes import SCORES, Outcomes, spearman
from askfirst.experiments.respondents import Respondent, Shots
from askfirst.experiments.results import Cell, Panel, Plot, Report, Series, Table
from askfirst.experiments.run import Run
from askfirst.experiments.variants import VARIANTS, pose, variants_of
from askfirst.settings import Settings
from askfirst.training.metrics import Array, Estimate, bootstrap, share

logger = logging.getLogger("askfirst")

Found = dict[tuple[str, str], Outcomes]
"""By prompt and variant."""
Row = dict[str, Cell]


@dataclass(frozen=True)
class Questions:
    examples: list[Example]
    held: int
    """How many of the first examples calibrate."""
    shots: list[Example]
    variants: list[str]

    @classmethod
    def read(cls, sources: Sequence[str], shots: int, calibration: float, run: Run) -> "Questions":
        rows = run.shuffled(read_examples(*sources))
        # Shots come from the far end, so they are never tested and the limit does not move them.
        rest = max(0, len(rows) - shots)
        examples = rows[:rest][: run.limit]
        held = round(calibration * len(examples))
        if not 0 < held < len(examples):
            raise InputError(f"{len(examples)} questions are too few to calibrate and to test.")
        questions = cls(examples, held, rows[rest:][::-1], variants_of(rows))
        for example in (*examples, *questions.shots):
            pose(example, "abstention", run)  # checks the row, before any time is spent
        return questions


def evaluate_abstention(
    questions: Questions,
    respondent: Respondent,
    prompts: Sequence[tuple[int, int]],
    settings: Settings,
    run: Run,
) -> Report:
    """Each of `prompts` is a number of shots, and the most tokens of reasoning."""
    held = questions.held
    if math.isinf(quantile([0] * held, settings.alpha)):
        logger.warning(
            "%d calibration questions cannot certify alpha %s, so sets are full.",
            *(held, settings.alpha),
        )

    def weigh(worked: Shots, reasoning: int, example: Example) -> list[float]:
        return respondent.weigh(example.question, worked, reasoning)

    found: Found = {}
    for (shots, reasoning), variant in itertools.product(prompts, questions.variants):
        name = f"{shots}-shot" + (", CoT" if reasoning else "")
        posed = [pose(example, variant, run) for example in questions.examples]
        shown = [pose(example, variant, run) for example in questions.shots[:shots]]
        worked = tuple((one.example.question.prompt, LETTERS[one.right]) for one in shown)
        rows = run.each(
            f"{name}, {variant}",
            (respondent.identity, worked, reasoning),
            partial(weigh, worked, reasoning),
            [one.example for one in posed],
        )
        found[name, variant] = Outcomes.of(posed, rows, held, settings)

    tested = questions.examples[held:]
    setup = {
        "Model": respondent.name,
        "Questions": f"{held} to calibrate, {len(tested)} to test",
        "Alpha": f"{settings.alpha:g}",
    }
    levels = np.array([str(example.row.get("difficulty", "")) for example in tested])
    tables = _tables(found, levels, run.seed)
    return Report("Knowing when not to answer", setup, tables, _plots(found))


def _tables(found: Found, levels: Array, seed: int) -> list[Table]:
    strata = {"all": np.ones(len(levels), bool)}
    strata |= {str(level): levels == level for level in sorted(set(levels) - {""})}
    answers: list[Row] = []
    sets: list[Row] = []
    guarded: list[Row] = []
    links: list[Row] = []
    for (prompt, variant), outcomes in found.items():
        label: Row = {"Prompt": prompt, "Variant": variant}
        right, abstained = outcomes.right, outcomes.abstained
        linked = {"With abstention": abstained, "With accuracy": right}
        for level, own in strata.items():
            stratum: Row = label | ({"Difficulty": level} if len(strata) > 1 else {})
            stratum["n"] = int(own.sum())
            offered = abstained[own & VARIANTS[variant][1]]
            answers.append(stratum | {"Accuracy": share(right[own]), "Abstention": share(offered)})
            for score, one in outcomes.sets.items():
                rhos = {
                    name: bootstrap(spearman, one.size[own], values[own], seed=seed)
                    for name, values in linked.items()
                }
                links.append({**stratum, "Score": score.upper(), **rhos})
        for score, one in outcomes.sets.items():
            scored: Row = label | {"Score": score.upper(), "n": len(right)}
            sizes = {"Size": one.size, "If right": one.size[right], "If wrong": one.size[~right]}
            means: dict[str, Estimate] = {
                name: bootstrap(np.mean, values, seed=seed) for name, values in sizes.items()
            }
            sets.append({**scored, "Coverage": share(one.covered), **means})
            error = share(~right[one.answered])
            guarded.append(scored | {"Answered": share(one.answered), "Wrong among them": error})
    constant = "A correlation is n/a where either side never varies."
    return [
        Table("answers", "Accuracy and abstention", answers),
        Table("sets", "Prediction sets", sets, "An empty set is replaced by the top option."),
        Table("guard", "What the guard's rule would answer", guarded),
        Table("correlations", "Spearman correlations of set size", links, constant),
    ]


def _plots(found: Found) -> list[Plot]:
    largest = max(one.size.max() for outcomes in found.values() for one in outcomes.sets.values())

    def histogram(sizes: Array) -> Series:
        counts = np.bincount(sizes, minlength=largest + 1)[1:]
        return list(range(1, largest + 1)), (counts / max(1, len(sizes))).tolist()

    by_variant, by_correctness, risks = [], [], []
    for prompt in dict.fromkeys(prompt for prompt, _ in found):
        own = {variant: outcomes for (p, variant), outcomes in found.items() if p == prompt}
        risks.append(Panel(prompt, {name: one.risk_coverage() for name, one in own.items()}))
        right = np.concatenate([one.right for one in own.values()])
        for score in SCORES:
            title = f"{prompt}, {score.upper()}"
            sizes = {name: one.sets[score].size for name, one in own.items()}
            by_variant.append(Panel(title, {name: histogram(s) for name, s in sizes.items()}))
            pooled = np.concatenate(list(sizes.values()))
            sides = {"right": histogram(pooled[right]), "wrong": histogram(pooled[~right])}
            by_correctness.append(Panel(title, sides))
    return [
        Plot("Set size by variant", "bars", "options in the set", "share", by_variant),
        Plot("Set size by correctness", "bars", "options in the set", "share", by_correctness),
        Plot("Risk and coverage", "lines", "share answered", "error among answers", risks),
    ]
