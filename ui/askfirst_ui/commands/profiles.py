"""`askfirst fit` and `calibrate`: make or update a model's profile."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_ui.flags import MODEL, REMOTE, SETS, Column, with_settings

if TYPE_CHECKING:
    from askfirst.profiles.profile import Manifest
    from askfirst.training.refit import Change


@with_settings(*MODEL)
def fit(
    settings: Settings,
    files: Annotated[list[str] | None, typer.Argument(help="Your own labelled rows.")] = None,
    alone: Annotated[bool, typer.Option(help="Leave the package's corpus out.")] = False,
    deepest: Annotated[
        int | None, typer.Option(min=1, help="Read no layer past this, for a faster fit and gate.")
    ] = None,
    force: Annotated[bool, typer.Option(help="Save the new gate even if it is no better.")] = False,
    column: Column = None,
) -> None:
    """Fit the gate's heads, on the package's corpus and on your files."""
    from askfirst.assembly import load_model
    from askfirst.profiles import store
    from askfirst.training.gate import read_labelled
    from askfirst.training.refit import refit

    if alone and not files:
        raise InputError("--alone needs a file to fit on.")
    own = read_labelled(files or [], column)
    settings = store.with_model(settings)
    model, base = load_model(settings, whole=True, updating=True, mending=True)
    result = refit(model, base, own, alone, deepest)
    console = Console()
    console.print(_validation(result.new.manifest))
    if result.changes:
        console.print(_comparison(result.changes))
    if result.old is None or result.is_better or force:
        store.save(result.new, settings, chosen=True)
    else:
        if settings.profile or store.own_folder(settings, model.revision).exists():
            store.save(result.old, settings)  # the folder may be new, or damaged
        console.print("The new gate is no better, so the old one is kept. --force saves the new.")


def _validation(manifest: "Manifest") -> Table:
    table = Table("Head", "AUROC", "ECE", "Rows", "Positive", title="On groups not fitted on")
    for name, figures in manifest.validation.items():
        if "." not in name:  # the rest only choose among the questions
            counts = str(figures.rows), str(figures.positives)
            table.add_row(name, f"{figures.auroc:.3f}", f"{figures.ece:.3f}", *counts)
    return table


def _comparison(changes: "Sequence[Change]") -> Table:
    columns = "Head", "Rows", "AUROC", "Error (Brier)"
    table = Table(*columns, title="Before and after, on rows that neither gate saw")
    for change in changes:
        pairs = ("{:.3f} to {:.3f}".format(*pair) for pair in (change.auroc, change.brier))
        table.add_row(change.head, f"{change.rows} of {change.source}", *pairs)
    return table


@with_settings(*MODEL, *SETS, *REMOTE)
def calibrate(
    settings: Settings,
    files: Annotated[
        list[str] | None, typer.Argument(help="Your own questions, with their answers.")
    ] = None,
    corpus: Annotated[
        bool, typer.Option(help="Add the package's questions to your files.")
    ] = False,
    column: Column = None,
) -> None:
    """Calibrate the answering model's prediction sets."""
    from askfirst.assembly import assemble
    from askfirst.sets.predictor import Predictor
    from askfirst.sets.risk import count_errors, error_bound
    from askfirst.training.sets import read_answered, recalibrate

    examples = read_answered(files, column) if files else []
    if corpus or not files:
        examples += read_answered()
    *_, profile, answerer = assemble(settings, audit=False, updating=True)
    assert answerer is not None
    predictor = Predictor(answerer, recalibrate(profile, answerer, examples, settings))
    table = Table("Form", "Questions", "Answered", "Wrong", "Error at most (95%)")
    for form, kept in predictor.calibrations.items():
        if math.isinf(cutoff := predictor.cutoff(form, settings)) and files:
            table.caption = "Too few questions: add --corpus, or give no file to undo this."
        rule = cutoff, settings.conformal_score, settings.max_set_size
        wrong, answered = count_errors(kept.scores, *rule, form == "open")
        counts = map(str, (len(kept.scores.truths), answered, wrong))
        table.add_row(form, *counts, f"{error_bound(wrong, answered):.1%}")
    Console().print(table)
