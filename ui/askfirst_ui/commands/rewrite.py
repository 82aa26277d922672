"""`askfirst rewrite`: the papers' question variants, from your own questions."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from askfirst.settings import Settings
from askfirst_ui.flags import REMOTE, Sample, Seed, with_settings


class Kind(StrEnum):
    omission = "omission"
    vagueness = "vagueness"
    contradiction = "contradiction"
    perturbed = "perturbed"


@with_settings("model", "precision", "device", *REMOTE)
def rewrite(
    settings: Settings,
    file: Annotated[str, typer.Argument(help="Clear questions.")],
    kind: Annotated[
        list[Kind] | None, typer.Option(help="By default, one of the first three at random.")
    ] = None,
    limit: Sample = None,
    seed: Seed = 0,
) -> None:
    """Make vague twins or perturbed questions, and write them as JSON Lines."""
    from askfirst.experiments import rewriting
    from askfirst.experiments.respondents import open_respondent
    from askfirst.experiments.run import Run
    from askfirst_db.export import write_jsonl

    kinds = [one.value for one in kind or list(Kind)[:3]]
    with Run(seed, limit) as run:
        examples = rewriting.read_clear(file, kinds, run)
        write_jsonl(rewriting.rewrite(examples, kinds, open_respondent(settings), run), sys.stdout)
