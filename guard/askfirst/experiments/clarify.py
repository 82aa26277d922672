"""The first paper's table 2: accuracy when a flagged question is replaced by its clear twin."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from askfirst.data.examples import Example
from askfirst.errors import InputError
from askfirst.experiments.ask4conf import ask4conf, unread_note
from askfirst.experiments.probe import Probe
from askfirst.experiments.respondents import Respondent
from askfirst.experiments.results import Cell, Panel, Plot, Report, Series, Table
from askfirst.experiments.run import Run
from askfirst.experiments.samples import Sample, joined, right_option
from askfirst.experiments.subject import Subject
from askfirst.training.metrics import Array, bootstrap, share

THRESHOLDS = [step / 10 for step in range(11)]
NOTE = (
    "Accuracy is on the vague questions, and the gain is over no clarification. Always asking "
    "gets every clear twin, at the price of stopping every clear question."
)


def check_twins(tests: Sequence[Sample]) -> None:
    for group in joined(tests).groups:
        if sorted(str(example.label) for example in group) != ["clear", "vague"]:
            raise InputError(f"{group[0].place}: each id needs one clear row and one vague row.")
        for example in group:
            right_option(example)


def answered_right(respondent: Respondent, examples: Sequence[Example], run: Run) -> Array:
    rows = run.each(
        "Answering", respondent.identity, lambda e: respondent.weigh(e.question), examples
    )
    return np.array([np.argmax(p) == right_option(e) for p, e in zip(rows, examples, strict=True)])


def add_twins(
    report: Report,
    subject: Subject,
    respondent: Respondent,
    tests: Sequence[Sample],
    trains: Sequence[Sample],
) -> None:
    run, threshold = subject.run, subject.settings.threshold
    probe = None
    if trains:
        probe = Probe.train(train := joined(trains), subject.states(train))
        report.setup["Probe"] = str(probe)
    rows: list[dict[str, Cell]] = []
    panels, unread = [], 0
    for test in tests:
        right, vague = answered_right(respondent, test.examples, run), test.vague
        stated, failed = ask4conf(respondent, test.examples, run)
        unread += failed
        scores = {"ASK4CONF": np.array(stated)}
        if probe:
            scores["AU probe"] = probe.score(subject.states(test))
        if subject.gate:
            scores["Chat gate"] = np.array(subject.gate_scores(subject.gate, test))
        flags = {
            "No clarification": np.zeros_like(vague),
            **{name: values > threshold for name, values in scores.items()},
            "Always ask": np.ones_like(vague),
        }
        for name, flagged in flags.items():
            rows.append({"Set": test.name, "Method": name} | outcome(right, vague, flagged, run))
        curves: dict[str, Series] = {
            name: (THRESHOLDS, [_after(right, vague, values > tau).mean() for tau in THRESHOLDS])
            for name, values in scores.items()
        }
        panels.append(Panel(test.name, curves))
    title = f"Table 2: clarifying above {threshold:g}"
    report.tables.append(Table("twins", title, rows, f"{NOTE} {unread_note(unread)}".strip()))
    report.plots.append(Plot("Accuracy by threshold", "lines", "τ", "accuracy", panels))


def outcome(right: Array, vague: Array, flagged: Array, run: Run) -> dict[str, Cell]:
    """The arrays hold both twins of each pair, next to each other in either order."""
    after = _after(right, vague, flagged)
    return {
        "Pairs": len(after),
        **gained(after, right[vague], run),
        "Vague flagged": share(flagged[vague]),
        "Clear stopped": share(flagged[~vague]),
    }


def gained(after: ArrayLike, before: ArrayLike, run: Run) -> dict[str, Cell]:
    change = np.asarray(after, float) - np.asarray(before, float)
    return {"Accuracy": share(after), "Gain": bootstrap(np.mean, change, seed=run.seed)}


def _after(right: Array, vague: Array, flagged: Array) -> Array:
    return np.where(flagged[vague], right[~vague], right[vague])
