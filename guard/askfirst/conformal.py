"""Split conformal prediction over a finite label space, in plain Python."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

Score = Literal["lac", "aps"]


def nonconformity(probabilities: Sequence[float], score: Score) -> list[float]:
    """Each label's score: LAC (Sadinle et al. 2019) or deterministic APS (Romano et al. 2020)."""
    if score == "lac":
        return [1 - p for p in probabilities]
    return [math.fsum(q for q in probabilities if q >= p) for p in probabilities]


def quantile(scores: Sequence[float], alpha: float) -> float:
    """The ceil((n + 1)(1 - alpha))-th smallest score; infinite where there are too few."""
    # In floating point, 1 - alpha can round up and cost a whole rank.
    rank = math.ceil((len(scores) + 1) * (1 - Fraction(str(alpha))))
    return sorted(scores)[rank - 1] if rank <= len(scores) else math.inf


def prediction_set(
    labels: Sequence[str], probabilities: Sequence[float], cutoff: float, score: Score
) -> list[str]:
    """The labels that score at most `cutoff`, the most probable first."""
    scores = nonconformity(probabilities, score)
    return [
        labels[i] for i in sorted(range(len(labels)), key=scores.__getitem__) if scores[i] <= cutoff
    ]


@dataclass(frozen=True)
class Calibration:
    """A model's label probabilities on questions of one form, with the true labels' indices."""

    probabilities: list[list[float]]
    truths: list[int]

    def cutoff(self, alpha: float, score: Score) -> float:
        rows = zip(self.probabilities, self.truths, strict=True)
        return quantile([nonconformity(row, score)[truth] for row, truth in rows], alpha)
