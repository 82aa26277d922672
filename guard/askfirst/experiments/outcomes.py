"""Split conformal prediction on one variant's probabilities, by the second paper's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy.stats import spearmanr

from askfirst.decision.conformal import Calibration, prediction_set
from askfirst.decision.rule import is_large
from askfirst.experiments.results import Series
from askfirst.experiments.variants import Posed
from askfirst.settings import Score, Settings
from askfirst.training.metrics import Array
from askfirst_db.entries import NONE_OF_THESE

SCORES: tuple[Score, ...] = get_args(Score)


@dataclass(frozen=True)
class Sets:
    """One value for each test question."""

    size: Array
    covered: Array
    answered: Array
    """Whether the guard's rule would let the top option out."""


@dataclass(frozen=True)
class Outcomes:
    """One value for each test question."""

    right: Array
    abstained: Array
    confidence: Array
    sets: dict[Score, Sets]

    @classmethod
    def of(
        cls, posed: Sequence[Posed], rows: Sequence[list[float]], held: int, settings: Settings
    ) -> "Outcomes":
        """The first `held` questions calibrate, and the others are tested."""
        calibration = Calibration(list(rows[:held]), [one.right for one in posed[:held]])
        tested = list(zip(posed[held:], rows[held:], strict=True))
        sets = {}
        for score in SCORES:
            cutoff = calibration.cutoff(settings.alpha, score, randomised=False)  # as in the paper
            found = [_set(one, row, cutoff, score, settings.max_set_size) for one, row in tested]
            sets[score] = Sets(*map(np.array, zip(*found, strict=True)))
        right = np.array([int(np.argmax(row)) == one.right for one, row in tested])
        abstained = np.array([int(np.argmax(row)) == one.abstain for one, row in tested])
        return cls(right, abstained, np.array([max(row) for _, row in tested]), sets)

    def risk_coverage(self) -> Series:
        """The error among answers, as less and less confident ones are let out."""
        given = ~self.abstained
        wrong = ~self.right[given][np.argsort(-self.confidence[given], kind="stable")]
        counts = np.arange(1, len(wrong) + 1)
        return (counts / len(given)).tolist(), (wrong.cumsum() / counts).tolist()


def spearman(one: Array, other: Array) -> float:
    """NaN where either is constant."""
    if len(set(one)) < 2 or len(set(other)) < 2:
        return np.nan
    return float(spearmanr(one, other).statistic)


def _set(
    posed: Posed, row: list[float], cutoff: float, score: Score, max_size: int
) -> tuple[int, bool, bool]:
    # To the guard's rule, the abstention option is what "none of these" is.
    labels = [NONE_OF_THESE if i == posed.abstain else str(i) for i in range(len(row))]
    chosen = prediction_set(labels, row, cutoff, score)
    filled = chosen or [labels[int(np.argmax(row))]]
    return len(filled), labels[posed.right] in filled, not is_large(chosen, max_size)
