"""Times the product and its baseline in turn, so that both meet the same noise."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """Times are in seconds."""

    measure: str
    runs: int
    median: float
    p95: float
    baseline_median: float
    baseline_p95: float

    @property
    def speedup(self) -> float:
        return self.baseline_median / self.median


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def compare(measure: str, race: Callable[[T], tuple[float, float]], inputs: Iterable[T]) -> Result:
    """`race` gives our time and the baseline's for one input."""
    ours, theirs = zip(*map(race, inputs), strict=True)
    figures = (float(np.percentile(times, q)) for times in (ours, theirs) for q in (50, 95))
    return Result(measure, len(ours), *figures)
