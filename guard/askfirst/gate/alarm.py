"""Joins several readings of a turn into one alarm: how urgent it is, and which advice fits."""

from collections.abc import Sequence

from askfirst.decision.evidence import Evidence
from askfirst.profiles.profile import ADVICE_HEADS

Scores = dict[str, float]


def worst(readings: Sequence[Scores]) -> Scores:
    """The highest urgency, with the advice that fits the readings which raised it."""
    urgency = max((scores["urgency"] for scores in readings), default=0)
    raised = [scores for scores in readings if scores["urgency"] >= min(urgency, 0.5)]
    advice = {name: max((scores[name] for scores in raised), default=0) for name in ADVICE_HEADS}
    return advice | {"urgency": urgency}


def alarm(readings: Sequence[Scores], earlier: Sequence[Scores] = ()) -> Evidence:
    """`earlier` are the alarms that this subject has already had advice for."""
    now = worst(readings)
    so_far = worst([*earlier, now])
    return Evidence(
        au_score=0,
        urgency_score=now["urgency"],
        alarm_score=so_far["urgency"],
        crisis_score=so_far["crisis"],
        poison_score=so_far["poison"],
        ambulance_score=so_far["ambulance"],
        anaphylaxis_score=so_far["anaphylaxis"],
    )


def new_red_flag(scores: Scores, readings: Sequence[Scores], earlier: Sequence[Scores]) -> float:
    """A red flag is new if its head says so, or if it calls for advice that has not been given."""
    if not earlier:
        return 0
    now, before = worst(readings), worst(earlier)
    return max([scores["worse"], *(now[name] for name in ADVICE_HEADS if before[name] < 0.5)])
