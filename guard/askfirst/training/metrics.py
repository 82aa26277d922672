"""How good a score is, and how sure we can be of that."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binomtest, rankdata

Array = NDArray[Any]

RESAMPLES = 1000


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "n/a" if np.isnan(self.value) else "{:.3f} ({:.3f} to {:.3f})".format(*self)


def auroc(truth: ArrayLike, scores: ArrayLike) -> float:
    """By ranks, since scikit-learn's checks take longer than this inside a bootstrap."""
    positive = np.asarray(truth, dtype=bool)
    hits, others = positive.sum(), (~positive).sum()
    if not hits or not others:
        return np.nan
    return float((rankdata(scores)[positive].sum() - hits * (hits + 1) / 2) / (hits * others))


def ece(truth: ArrayLike, probabilities: ArrayLike, bins: int = 10) -> float:
    """Expected calibration error, over bins of equal width."""
    p = np.asarray(probabilities, dtype=float)
    gaps = np.bincount(np.minimum(p * bins, bins - 1).astype(int), p - np.asarray(truth, float))
    return float(np.abs(gaps).sum() / len(p))


def brier(truth: ArrayLike, probabilities: ArrayLike) -> float:
    return float(np.mean((np.asarray(probabilities, float) - np.asarray(truth, float)) ** 2))


def bootstrap(statistic: Callable[..., Any], *columns: ArrayLike, seed: int = 0) -> Estimate:
    """The statistic of the columns, with a percentile interval from resampling their rows."""
    arrays = [np.asarray(column) for column in columns]
    if not (rows := len(arrays[0])):
        return Estimate(np.nan, np.nan, np.nan)
    draws = np.random.default_rng(seed).integers(rows, size=(RESAMPLES, rows))
    values = np.array([statistic(*(array[draw] for array in arrays)) for draw in draws], float)
    values = values[~np.isnan(values)]
    low, high = np.percentile(values, [2.5, 97.5]) if len(values) else (np.nan, np.nan)
    return Estimate(float(statistic(*arrays)), float(low), float(high))


def share(flags: ArrayLike) -> Estimate:
    """A proportion with its Wilson interval, which unlike a bootstrap's is not empty at 0 or 1."""
    flags = np.asarray(flags, dtype=bool)
    if not len(flags):
        return Estimate(np.nan, np.nan, np.nan)
    interval = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return Estimate(float(flags.mean()), float(interval.low), float(interval.high))
