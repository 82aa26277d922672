"""The error among the answers that are given, which coverage does not bound."""

import math

from scipy.stats import beta

from askfirst.decision.conformal import Calibration, prediction_set
from askfirst.decision.rule import is_large
from askfirst.settings import Score
from askfirst_db.entries import NONE_OF_THESE

CUTOFFS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
DELTA = 0.05


def error_bound(wrong: int, answered: int, delta: float = DELTA) -> float:
    """The one-sided Clopper-Pearson bound on an error rate, at confidence 1 - delta."""
    return float(beta.ppf(1 - delta, wrong + 1, answered - wrong)) if wrong < answered else 1.0


def count_errors(
    calibration: Calibration, cutoff: float, score: Score, max_set_size: int, has_none: bool
) -> tuple[int, int]:
    """How many answers would be wrong, and how many given. With `has_none`, that label is last."""
    wrong = answered = 0
    rows = zip(calibration.probabilities, calibration.truths, calibration.draws, strict=True)
    for row, truth, drawn in rows:
        labels = [str(index) for index in range(len(row))]
        if has_none:
            labels[-1] = NONE_OF_THESE
        chosen = prediction_set(labels, row, cutoff, score, drawn)
        if not is_large(chosen, max_set_size):
            answered += 1
            wrong += chosen[0] != labels[truth]
    return wrong, answered


def certified_cutoff(
    calibration: Calibration, max_error: float, score: Score, max_set_size: int, has_none: bool
) -> float:
    """Learn-then-Test (Angelopoulos et al. 2021), with Bonferroni over a fixed grid.

    Of the cutoffs that certify `max_error`, the one that answers most; infinite if none does.
    """
    certified = {math.inf: 0}
    for cutoff in CUTOFFS:
        wrong, answered = count_errors(calibration, cutoff, score, max_set_size, has_none)
        if error_bound(wrong, answered, DELTA / len(CUTOFFS)) <= max_error:
            certified[cutoff] = answered
    return max(certified, key=certified.__getitem__)
