"""The overview's plots."""

import math
from collections import Counter
from typing import Any

import plotly.graph_objects as go

from askfirst_db.entries import DECISIONS
from askfirst_db.summary import Summary

COLORS = dict(
    zip(DECISIONS, ("#0d9488", "#d97706", "#7c3aed", "#64748b", "#dc2626", "#be185d"), strict=True)
)
_MAIN, _MUTED, _GRID = COLORS["answer"], COLORS["redirect"], "rgba(100,116,139,0.18)"
_INK = "#728199"  # Legible on the light theme and the dark.
_WAITS_MS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, math.inf)


def decisions(summary: Summary) -> go.Figure:
    days = [str(day) for day in summary.daily]
    bars = [
        _bar(days, [counts[name] for counts in summary.daily.values()], name, color)
        for name, color in COLORS.items()
        if summary.decisions[name]
    ]
    return _figure("Decisions a day", bars, _days(days), barmode="stack")


def scores(summary: Summary, threshold: float | None) -> go.Figure:
    count = len(summary.au_bins)
    middles = [(index + 0.5) / count for index in range(count)]
    traces = [_bar(middles, _shares(summary.au_bins), "logged")]
    if summary.validation_bins:
        line = {"color": _MUTED, "shape": "hvh", "width": 1.5}
        shares = _shares(summary.validation_bins)
        traces.append(go.Scatter(x=middles, y=shares, name="validation", mode="lines", line=line))
    if threshold is not None:
        line = {"color": COLORS["clarify"], "dash": "dash"}
        name = f"threshold {threshold:g}"
        traces.append(
            go.Scatter(x=[threshold] * 2, y=[0, 1], yaxis="y2", name=name, mode="lines", line=line)
        )
    traces = traces if any(summary.au_bins) else []
    overlay = {"overlaying": "y", "visible": False, "range": [0, 1]}
    return _figure("AU scores", traces, {"range": [0, 1]}, {"tickformat": ".0%"}, yaxis2=overlay)


def drift(summary: Summary) -> go.Figure:
    days = [str(point.day) for point in summary.drift]
    chance = go.Scatter(
        x=days,
        y=[point.chance for point in summary.drift],
        name="within chance",
        mode="none",
        fill="tozeroy",
        fillcolor=_GRID,
    )
    colors = [COLORS["escalate"] if p.distance > p.chance else _MAIN for p in summary.drift]
    distance = go.Scatter(
        x=days,
        y=[point.distance for point in summary.drift],
        name="KS distance",
        hovertext=[f"profile {point.profile}" for point in summary.drift],
        mode="markers",
        marker={"color": colors},
    )
    traces = [chance, distance] if days else []
    return _figure("Drift from validation", traces, _days(days), {"rangemode": "tozero"})


def set_sizes(summary: Summary) -> go.Figure:
    sizes = sorted(summary.set_sizes)
    bars = [_bar(sizes, [summary.set_sizes[size] for size in sizes])] if sizes else []
    return _figure("Labels in the prediction set", bars, {"type": "category"})


def latency(summary: Summary) -> go.Figure:
    counts: Counter[float] = Counter()
    for wait, count in summary.waits_ms.items():
        counts[next(limit for limit in _WAITS_MS if wait <= limit)] += count
    limits = [limit for limit in _WAITS_MS if counts and min(counts) <= limit <= max(counts)]
    names = [f"≤{limit / 1000:g}" if limit < math.inf else "longer" for limit in limits]
    bars = [_bar(names, [counts[limit] for limit in limits])] if limits else []
    return _figure("Seconds to the first word", bars, {"type": "category"})


def reactions(summary: Summary) -> go.Figure:
    counts = [summary.overrides, summary.feedback["up"], summary.feedback["down"]]
    colors = [COLORS["abstain"], _MAIN, COLORS["escalate"]]
    bars = [_bar(["overrides", "thumbs up", "thumbs down"], counts, color=colors)]
    return _figure("Overrides and feedback", bars if any(counts) else [], {})


def _bar(x: list[Any], y: list[Any], name: str = "", color: str | list[str] = _MAIN) -> go.Bar:
    return go.Bar(x=x, y=y, name=name, showlegend=bool(name), marker={"color": color})


def _days(days: list[str]) -> dict[str, Any]:
    # On a date axis, a few days get ticks at hours or milliseconds.
    return {"type": "date" if len(set(days)) > 7 else "category"}


def _shares(counts: list[int]) -> list[float]:
    return [count / max(sum(counts), 1) for count in counts]


def _figure(
    title: str,
    traces: list[Any],
    x: dict[str, Any],
    y: dict[str, Any] | None = None,
    **layout: Any,
) -> go.Figure:
    empty = {"text": "Nothing to show", "showarrow": False, "xref": "paper", "yref": "paper"}
    axis = {"fixedrange": True, "automargin": True, "zeroline": False, "visible": bool(traces)}
    return go.Figure(
        traces,
        {
            "template": {},
            "title": {"text": title, "x": 0.03, "font": {"size": 15, "weight": 600}},
            "font": {"family": "system-ui, sans-serif", "color": _INK},
            "height": 270,
            "margin": {"l": 40, "r": 16, "t": 48, "b": 32},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "legend": {"orientation": "h", "traceorder": "normal", "yref": "container", "y": 0},
            "xaxis": axis | {"showgrid": False} | x,
            "yaxis": axis | {"gridcolor": _GRID} | (y or {}),
            "annotations": [] if traces else [empty],
            **layout,
        },
    )
