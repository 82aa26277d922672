"""Split conformal prediction over a finite label space, in plain Python."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from askfirst.settings import Score


def draw(seed: str | int) -> float:
    """The uniform number in an APS score. It is too coarse to tell which question it came from."""
    number = int.from_bytes(hashlib.sha256(str(seed).encode()).digest())
    return (number % 1000 + 0.5) / 1000


def nonconformity(probabilities: Sequence[float], score: Score, drawn: float = 0) -> list[float]:
    """Each label's score: LAC (Sadinle et al. 2019), or APS (Romano et al. 2020).

    APS leaves out the `drawn` share of a label's own probability. Without that, a sure and right
    model scores 1, and so does every other label.
    """
    if score == "lac":
        return [1 - p for p in probabilities]
    return [math.fsum(q for q in probabilities if q >= p) - drawn * p for p in probabilities]


def quantile(scores: Sequence[float], alpha: float) -> float:
    """The ceil((n + 1)(1 - alpha))-th smallest score; infinite where there are too few."""
    # In floating point, 1 - alpha can round up and cost a whole rank.
    rank = math.ceil((len(scores) + 1) * (1 - Fraction(str(alpha))))
    return sorted(scores)[rank - 1] if rank <= len(scores) else math.inf


def prediction_set(
    labels: Sequence[str],
    probabilities: Sequence[float],
    cutoff: float,
    score: Score,
    drawn: float = 0,
) -> list[str]:
    """The labels that score at most `cutoff`, the most probable first."""
    scores = nonconformity(probabilities, score, drawn)
    ranked = sorted(range(len(labels)), key=lambda index: -probabilities[index])
    # An unlucky draw must not empty the set of a sure answer. A label more only adds coverage.
    always = ranked[0] if score == "aps" else None
    return [labels[index] for index in ranked if scores[index] <= cutoff or index == always]


@dataclass(frozen=True)
class Calibration:
    """A model's label probabilities on questions of one form, with the true labels' indices."""

    probabilities: list[list[float]]
    truths: list[int]

    @property
    def draws(self) -> list[float]:
        return [draw(index) for index in range(len(self.truths))]

    def cutoff(self, alpha: float, score: Score, randomised: bool = True) -> float:
        draws = self.draws if randomised else [0] * len(self.truths)
        rows = zip(self.probabilities, self.truths, draws, strict=True)
        return quantile([nonconformity(row, score, u)[truth] for row, truth, u in rows], alpha)
