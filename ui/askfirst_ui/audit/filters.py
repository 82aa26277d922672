"""Reads what an auditor typed, on the page or the command line, into a filter."""

import inspect
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal

import typer

from askfirst.errors import InputError
from askfirst_db import Filter
from askfirst_db.entries import DECISIONS
from askfirst_ui.flags import with_flags


def _flag(help: str) -> object:
    return typer.Option(help=help, rich_help_panel="Filters")


def read_filter(
    text: Annotated[str | None, _flag("Part of the scored text.")] = None,
    since: Annotated[str | None, _flag("First day, or an ISO time. UTC by default.")] = None,
    until: Annotated[str | None, _flag("Last day, included, or an ISO time.")] = None,
    decision: Annotated[str | None, _flag(f"One of {', '.join(DECISIONS)}.")] = None,
    min_score: Annotated[float | None, _flag("Lowest AU score.")] = None,
    max_score: Annotated[float | None, _flag("Highest AU score.")] = None,
    conversation: Annotated[str | None, _flag("A conversation's id.")] = None,
    model: Annotated[str | None, _flag("Part of a model's name.")] = None,
    feedback: Annotated[Literal["up", "down"] | None, _flag("The user's thumb.")] = None,
    reviewed: Annotated[bool | None, _flag("With or without a review.")] = None,
) -> Filter:
    if decision and decision not in DECISIONS:
        raise InputError(f"The decision must be one of {', '.join(DECISIONS)}.")
    if any(score is not None and not 0 <= score <= 1 for score in (min_score, max_score)):
        raise InputError("An AU score lies between 0 and 1.")
    return Filter(
        text=text or None,
        since=read_time(since) if since else None,
        before=read_time(until, end_of_day=True) if until else None,
        decision=decision or None,
        min_score=min_score,
        max_score=max_score,
        conversation=conversation or None,
        model=model or None,
        helpful=feedback == "up" if feedback else None,
        reviewed=reviewed,
    )


with_filter = with_flags("where", read_filter, inspect.signature(read_filter).parameters.values())
"""Gives a command the filters as flags, and passes it `where`. Goes under `with_settings`."""


def read_time(text: str, *, end_of_day: bool = False) -> datetime:
    try:
        try:
            day = date.fromisoformat(text.strip()) + timedelta(days=end_of_day)
        except ValueError:
            moment = datetime.fromisoformat(text.strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC)
    except (ValueError, OverflowError):
        raise InputError("Write a date as 2026-03-31, or a time as 2026-03-31T14:30.") from None
    return datetime.combine(day, time(), UTC)
