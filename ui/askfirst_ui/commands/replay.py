"""`askfirst audit replay`: score logged turns again, and show what differs."""

import itertools
import json
import sys
from typing import Annotated, Any

import typer

from askfirst.rule import decide
from askfirst.settings import Settings
from askfirst_db import Entry, Filter
from askfirst_ui.audit.filters import with_filter
from askfirst_ui.commands.audit import open_log
from askfirst_ui.flags import REMOTE, AsJson, with_settings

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
        from askfirst.assembly import NO_ANSWER, assemble
        from askfirst.case import Case
        from askfirst.parallel import in_order

        settings = settings.model_copy(update={"model": gate_model or settings.model})
        judge = assemble(settings, None if sets else NO_ANSWER, audit=False).judge

        def compare(entry: Entry) -> dict[str, Any] | None:
            if not entry.messages or entry.au_score is None:
                return None
            then = {"alpha": entry.alpha, "conformal_score": entry.conformal_score, **entry.policy}
            as_logged = settings.model_copy(update={k: v for k, v in then.items() if v is not None})
            ruling = judge.examine(Case(entry.messages, as_logged, best_guess=entry.override))
            if sets and ruling.verdict.needs_set:
                judge.predict(ruling)
            elif entry.prediction_set is not None:
                ruling.verdict = decide(
                    ruling.finding.evidence, as_logged.policy, entry.prediction_set
                )
            now = ruling.assessment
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


def _differs(then: Any, now: Any, tolerance: float) -> bool:
    return bool(abs(then - now) > tolerance if isinstance(now, float) else then != now)


def _line(row: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        return f"{value:.3f}" if isinstance(value, float) else json.dumps(value)

    changes = (f"{k} {show(v[0])} -> {show(v[1])}" for k, v in row.items() if k != "turn_id")
    return f"{row['turn_id']}  {'; '.join(changes)}"
