"""`askfirst eval`: the papers' experiments."""

import importlib.util
import itertools
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from askfirst.errors import InputError
from askfirst.settings import Settings
from askfirst_ui.flags import GATE, MODEL, REMOTE, Sample, Seed, with_settings

if TYPE_CHECKING:
    from askfirst.experiments.results import Report
    from askfirst.experiments.run import Run

app = typer.Typer(help="Run the papers' experiments on a model.", no_args_is_help=True)

Keep = Annotated[bool, typer.Option(help="Keep the model's results, for later runs to reuse.")]
Out = Annotated[Path, typer.Option(help="Folder for the JSON, CSV and HTML.", file_okay=False)]
Train = Annotated[
    list[str] | None, typer.Option(help="Rows to fit the probe on; by default, train splits.")
]
TrainLimit = Annotated[int, typer.Option(min=1, help="Most pairs from each training set.")]
Gated = Annotated[bool, typer.Option(help="Test the chat's gate too, which needs a profile.")]
PAPER_PAIRS = 240


class Reasoning(StrEnum):
    off = "off"
    on = "on"
    both = "both"


@app.command()
@with_settings(*MODEL)
def ambiguity(
    settings: Settings,
    files: Annotated[list[str], typer.Argument(help="Rows labelled clear or vague, to test on.")],
    train: Train = None,
    limit: Sample = None,
    train_limit: TrainLimit = PAPER_PAIRS,
    baseline_limit: Annotated[
        int | None, typer.Option(min=0, help="Most pairs for the slow baselines; 0 for none.")
    ] = None,
    samples: Annotated[int, typer.Option(min=2, help="Answers sampled for a question.")] = 10,
    sample_tokens: Annotated[int, typer.Option(min=2, help="Longest answer for a baseline.")] = 32,
    nli_model: Annotated[str, typer.Option(help="Judges entailment.")] = "facebook/bart-large-mnli",
    leak: Annotated[bool, typer.Option(help="Show what CV-MedBench's label leak does.")] = False,
    gate: Gated = True,
    seed: Seed = 0,
    keep: Keep = False,
    out: Out = Path("results/ambiguity"),
) -> None:
    """Compare ways to tell vague questions from clear ones."""
    with _start(out, seed, limit, keep) as run:
        from askfirst.experiments.ambiguity import Ambiguity, check_released
        from askfirst.experiments.samples import read_sets
        from askfirst.experiments.subject import Subject

        tests, trains = read_sets(files, train or [], train_limit, run)
        if leak:
            check_released(tests, trains)
        subject, baselines = Subject(settings, run, gate), None
        if baseline_limit != 0:
            from askfirst.experiments.baselines import Baselines, Sampling

            baselines = Baselines(subject.model, Sampling(nli_model, samples, sample_tokens), run)
        experiment = Ambiguity(subject, tests, trains)
        if leak:
            experiment.show_leak()
        if baselines:
            experiment.compare(baselines, baseline_limit)
            sampled = f"{samples} samples of up to {sample_tokens} tokens, judged by {nli_model}"
            experiment.report.setup["Baselines"] = sampled
        _publish(experiment.report, out, run)


@app.command()
@with_settings(*MODEL, *GATE, *REMOTE)
def clarify(
    settings: Settings,
    files: Annotated[
        list[str] | None, typer.Argument(help="Clear and vague twins, with options and answers.")
    ] = None,
    cases: Annotated[list[str] | None, typer.Option(help="MediQ's cases, for dialogues.")] = None,
    train: Train = None,
    limit: Sample = None,
    train_limit: TrainLimit = PAPER_PAIRS,
    gate: Gated = True,
    seed: Seed = 0,
    keep: Keep = False,
    out: Out = Path("results/clarify"),
) -> None:
    """Measure what asking first does for accuracy."""
    if not files and not cases:
        raise InputError("Name a file of twins, or --cases.")
    if cases and not gate:
        raise InputError("--cases needs the gate, which asks the questions.")
    with _start(out, seed, limit, keep) as run:
        from askfirst.experiments.clarify import add_twins, check_twins
        from askfirst.experiments.interviews import compare_interviews, read_cases
        from askfirst.experiments.respondents import open_respondent
        from askfirst.experiments.results import Report
        from askfirst.experiments.samples import names_of, read_sets
        from askfirst.experiments.subject import Subject

        tests, trains = read_sets(files or [], train or [], train_limit, run)
        check_twins(tests)
        patients = {name: read_cases(path, run) for name, path in names_of(cases or []).items()}
        subject = Subject(settings, run, gate)
        respondent = open_respondent(settings, subject.model)
        report = Report("Asking before answering", subject.setup | {"Answers": respondent.name})
        if tests:
            add_twins(report, subject, respondent, tests, trains)
        if patients and subject.gate:
            report.tables.append(compare_interviews(subject, subject.gate, respondent, patients))
        _publish(report, out, run)


@app.command()
@with_settings("model", "precision", "device", "alpha", "max_set_size", *REMOTE)
def abstention(
    settings: Settings,
    files: Annotated[list[str], typer.Argument(help="Questions with options and answers.")],
    shots: Annotated[
        list[int] | None, typer.Option(min=0, help="Worked examples; repeat it to compare.")
    ] = None,
    cot: Annotated[Reasoning, typer.Option(help="Chain of thought.")] = Reasoning.off,
    cot_tokens: Annotated[int, typer.Option(min=1, help="Longest chain of thought.")] = 256,
    calibration: Annotated[float, typer.Option(min=0, max=1, help="Share that calibrates.")] = 0.3,
    limit: Sample = None,
    seed: Seed = 0,
    keep: Keep = False,
    out: Out = Path("results/abstention"),
) -> None:
    """Measure prediction sets, and abstention where it is offered."""
    with _start(out, seed, limit, keep) as run:
        from askfirst.experiments.abstention import Questions, evaluate_abstention
        from askfirst.experiments.respondents import open_respondent

        counts = sorted(set(shots or [0]))
        questions = Questions.read(files, counts[-1], calibration, run)
        lengths = {"off": [0], "on": [cot_tokens], "both": [0, cot_tokens]}[cot]
        prompts = list(itertools.product(counts, lengths))
        report = evaluate_abstention(questions, open_respondent(settings), prompts, settings, run)
        _publish(report, out, run)


def _start(out: Path, seed: int, limit: int | None, keep: bool) -> "Run":
    """What would fail only at the end of a long run must fail here."""
    if not all(map(importlib.util.find_spec, ("matplotlib", "lm_polygraph", "sklearn"))):
        raise InputError("The experiments need askfirst[eval] to be installed.")
    from askfirst.experiments.run import Run

    out.mkdir(parents=True, exist_ok=True)
    return Run(seed, limit, keep)


def _publish(report: "Report", out: Path, run: "Run") -> None:
    from askfirst.experiments.writing import write_report
    from askfirst_db.export import printable

    report.setup["Seed"] = str(run.seed)
    write_report(report, out)
    console = Console()
    for found in report.tables:
        columns = (Column(name, overflow="fold") for name in found.rows[0])
        table = Table(*columns, title=found.title, caption=found.note)
        for row in found.rows:
            table.add_row(*(Text(printable(str(cell))) for cell in row.values()))
        console.print(table)
    print(f"Wrote {out / 'report.html'}, with JSON and CSV beside it.", file=sys.stderr)
