"""`askfirst fit` and `calibrate`: make or update a model's profile."""

import math
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_ui.flags import MODEL, REMOTE, SETS, with_settings


@with_settings(*MODEL)
def fit(
    settings: Settings,
    files: Annotated[list[str] | None, typer.Argument(help="Your own labelled rows.")] = None,
    alone: Annotated[bool, typer.Option(help="Leave the package's corpus out.")] = False,
    deepest: Annotated[
        int | None, typer.Option(min=1, help="Read no layer past this, for a faster fit and gate.")
    ] = None,
) -> None:
    """Fit the gate's heads, on the package's corpus and on your files."""
    from askfirst.training.gate import read_labelled, refit

    if alone and not files:
        raise InputError("--alone needs a file to fit on.")
    profile = refit(settings, read_labelled(files or []), alone, deepest)
    table = Table("Head", "AUROC", "ECE", "Rows", "Positive", title="On groups not fitted on")
    for name, figures in profile.manifest.validation.items():
        counts = str(figures.rows), str(figures.positives)
        table.add_row(name, f"{figures.auroc:.3f}", f"{figures.ece:.3f}", *counts)
    Console().print(table)


@with_settings(*MODEL, *SETS, *REMOTE)
def calibrate(
    settings: Settings,
    files: Annotated[
        list[str] | None, typer.Argument(help="Your own questions, with their answers.")
    ] = None,
    corpus: Annotated[
        bool, typer.Option(help="Add the package's questions to your files.")
    ] = False,
) -> None:
    """Calibrate the answering model's prediction sets."""
    from askfirst.assembly import assemble
    from askfirst.data.examples import CORPUS
    from askfirst.sets.predictor import Predictor
    from askfirst.sets.risk import count_errors, error_bound
    from askfirst.training.sets import read_answered, recalibrate

    examples = read_answered([*(files or []), *([CORPUS / "sets"] if corpus else [])])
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
