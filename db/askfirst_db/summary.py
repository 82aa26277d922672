"""Counts over any number of turns, made by the database, and drift from a profile's scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from askfirst_db.records import AU_BINS, EPOCH, au_bin
from askfirst_db.schema import followups, turns
from askfirst_db.search import is_latest


class Drift(NamedTuple):
    """How far one day's AU scores are from those that their profile was validated on."""

    day: date
    profile: str
    turns: int
    distance: float
    """Kolmogorov-Smirnov, on binned scores: 0 is the same distribution, 1 no overlap."""
    chance: float
    """Chance alone stays below this distance on at least 95% of days."""


@dataclass
class Summary:
    decisions: Counter[str] = field(default_factory=Counter)
    daily: dict[date, Counter[str]] = field(default_factory=dict)
    """Decisions on each UTC day."""
    au_bins: list[int] = field(default_factory=lambda: [0] * AU_BINS)
    set_sizes: Counter[int] = field(default_factory=Counter)
    overrides: int = 0
    endings: Counter[str] = field(default_factory=Counter)
    waits_ms: Counter[int] = field(default_factory=Counter)
    """Times to the first word, to two digits."""
    feedback: Counter[str] = field(default_factory=Counter)
    reviews: Counter[str] = field(default_factory=Counter)
    drift: list[Drift] = field(default_factory=list)
    validation_bins: list[int] | None = None
    """The validation scores of the profile that was used last, binned like `au_bins`."""

    @property
    def turns(self) -> int:
        return self.decisions.total()

    def wait_ms(self, share: float) -> int | None:
        """The time within which this share of replies began."""
        waits = sorted(self.waits_ms)
        reached = zip(waits, accumulate(self.waits_ms[wait] for wait in waits), strict=True)
        wanted = share * self.waits_ms.total()
        return next((wait for wait, count in reached if count >= wanted), None)


def summarize(
    connection: Connection,
    conditions: Sequence[ColumnElement[bool]],
    validation: dict[str, list[float]],
) -> Summary:
    """`validation` holds each profile's validation scores."""
    summary = Summary()
    # In the order of the index, so that the database counts as it reads and sorts nothing.
    keys = turns.c["day", "profile", "decision", "au_bin", "set_size", "override"]
    query = select(*keys, func.count()).where(*conditions).group_by(*keys)
    counts: Sequence[Any] = connection.execute(query).all()
    scores: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0] * AU_BINS)
    daily: dict[int, Counter[str]] = defaultdict(Counter)
    for day, profile, decision, score_bin, set_size, override, count in counts:
        daily[day][decision] += count
        summary.overrides += count * override
        if score_bin is not None:
            summary.au_bins[score_bin] += count
            scores[day, profile][score_bin] += count
        if set_size is not None:
            summary.set_sizes[set_size] += count
    summary.daily = {_date(day): daily[day] for day in sorted(daily)}
    summary.decisions = sum(daily.values(), Counter())
    references = {profile: _binned(values) for profile, values in validation.items() if values}
    for (day, profile), bins in sorted(scores.items()):
        if reference := references.get(profile):
            summary.drift.append(_drift(_date(day), profile, bins, reference))
            summary.validation_bins = reference
    if summary.turns:
        _count_followups(connection, conditions, summary)
    return summary


def _count_followups(
    connection: Connection, conditions: Sequence[ColumnElement[bool]], summary: Summary
) -> None:
    keys = followups.c.value, followups.c.wait_ms
    query = select(*keys, func.count()).group_by(*keys)
    outcomes = query.where(followups.c.kind == "outcome")
    # Only a turn that did not get done can have ended again, so few rows need the check.
    outcomes = outcomes.where((followups.c.value == "done") | is_latest())
    if conditions:
        # Nearly every turn has an outcome, so start from the turns. Few have the other kinds.
        matching = select(turns.c.seq).where(*conditions)
        outcomes = outcomes.where(followups.c.turn.in_(matching))
        query = query.where(matching.where(turns.c.seq == followups.c.turn).exists())
    for status, wait, count in connection.execute(outcomes):
        summary.endings[status] += count
        if wait is not None:
            summary.waits_ms[wait] += count
    if unfinished := summary.turns - summary.endings.total():
        summary.endings["unfinished"] = unfinished
    for kind, counter in (("feedback", summary.feedback), ("review", summary.reviews)):
        for value, _, count in connection.execute(
            query.where(followups.c.kind == kind, is_latest())
        ):
            counter[value] += count


def _drift(day: date, profile: str, bins: list[int], reference: list[int]) -> Drift:
    n, m = sum(bins), sum(reference)
    pairs = zip(accumulate(bins), accumulate(reference), strict=True)
    distance = max(abs(seen / n - expected / m) for seen, expected in pairs)
    return Drift(day, profile, n, distance, min(1.0, 1.358 * math.sqrt(1 / n + 1 / m)))


def _binned(scores: Iterable[float]) -> list[int]:
    counts = Counter(map(au_bin, scores))
    return [counts[index] for index in range(AU_BINS)]


def _date(day: int) -> date:
    return EPOCH.date() + timedelta(days=day)
