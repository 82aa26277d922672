"""`askfirst audit replay`: score logged turns again, and show what differs."""

import itertools
import json
import sys
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from askfirst.decision.assessment import Assessment
from askfirst.decision.rule import Policy, decide
from askfirst.settings import Settings
from askfirst_db import Entry, Filter
from askfirst_ui.audit.filters import with_filter
from askfirst_ui.commands.audit import open_log
from askfirst_ui.flags import REMOTE, AsJson, with_settings

if TYPE_CHECKING:
    from askfirst import Guard

PAGE = 256


# `--model` is taken: here it filters the turns.
@with_settings("db", "profile", "precision", "device", "wording", *REMOTE)
@with_filter
def replay(
    settings: Settings,
    where: Filter,
    gate_model: Annotated[
        str | None, typer.Option(help="The model that scores them again; by default, the chat's.")
    ] = None,
    sets: Annotated[bool, typer.Option(help="Work out the prediction sets again too.")] = False,
    tolerance: Annotated[float, typer.Option(min=0, help="Ignore smaller moves.")] = 0.01,
    as_json: AsJson = False,
) -> None:
    """Score logged turns again, under the settings that each had, and show what differs."""
    with open_log(settings) as log:
        from askfirst import Guard
        from askfirst.parallel import in_order

        settings = settings.model_copy(update={"model": gate_model or settings.model})
        guard = Guard.from_pretrained(answer=None if sets else False, audit=False, **dict(settings))

        def compare(entry: Entry) -> dict[str, Any] | None:
            if not entry.messages or entry.au_score is None:
                return None
            now = _again(guard, entry, sets)
            changed = {
                name: [getattr(entry, name), getattr(now, name)]
                for name in ("decision", "au_score", "urgency_score", *["prediction_set"] * sets)
                if _differs(getattr(entry, name), getattr(now, name), tolerance)
            }
            return {"turn_id": entry.turn_id, **changed} if changed else {}

        turns, total, differing, skipped = iter(log.turns(where)), 0, 0, 0
        while page := list(itertools.islice(turns, PAGE)):
            for row in in_order(compare, page):
                total += 1
                differing += bool(row)
                skipped += row is None
                if row:
                    print(json.dumps(row) if as_json else _line(row))
    summary = (
        f"{total - skipped} turns replayed, {differing} differ. {skipped} had no text or score."
    )
    print(summary, file=sys.stderr if as_json else sys.stdout)


def _again(guard: "Guard", entry: Entry, sets: bool) -> Assessment:
    """Under the settings that the turn had. Unless `sets`, it keeps its prediction set too."""
    policy = asdict(Policy(**entry.policy))
    then = {"alpha": entry.alpha, "conformal_score": entry.conformal_score, **policy}
    settings = guard.settings.model_copy(update={k: v for k, v in then.items() if v is not None})
    request = replace(guard.read(entry.messages), settings=settings, best_guess=entry.override)
    if sets:
        return guard.take_turn(request, raising=False).assessment
    evidence = guard.gate.read(request)
    return Assessment.of(
        evidence, None, decide(evidence, Policy.of(settings), entry.prediction_set)
    )


def _differs(then: Any, now: Any, tolerance: float) -> bool:
    return bool(abs(then - now) > tolerance if isinstance(now, float) else then != now)


def _line(row: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        return f"{value:.3f}" if isinstance(value, float) else json.dumps(value)

    changes = (f"{k} {show(v[0])} -> {show(v[1])}" for k, v in row.items() if k != "turn_id")
    return f"{row['turn_id']}  {'; '.join(changes)}"
