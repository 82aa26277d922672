"""The first paper's tables 1, 3 and 4: how well each method tells vague questions from clear."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from askfirst.data.examples import CV_MEDBENCH, Example
from askfirst.errors import InputError
from askfirst.experiments.ask4conf import ask4conf, stated_ambiguity, unread_note
from askfirst.experiments.probe import Probe
from askfirst.experiments.probe_plots import probe_plots
from askfirst.experiments.respondents import Respondent
from askfirst.experiments.results import Cell, Report, Table
from askfirst.experiments.samples import Sample, joined
from askfirst.experiments.subject import Subject
from askfirst.gate.gate import HORIZON
from askfirst.parallel import progress
from askfirst.training.controls import text_of, tfidf
from askfirst.training.metrics import Array, auroc, bootstrap, brier, ece

if TYPE_CHECKING:
    from askfirst.experiments.baselines import Baselines

Scores = dict[str, Array]

METRICS: dict[str, Callable[..., float]] = {"AUROC": auroc, "ECE": ece, "Brier": brier}
TIMED = 4
SCALED = "Scores that are not probabilities are scaled to run from 0 to 1 on each sample."


class Ambiguity:
    """Scores the test sets with the probe, the gate and the controls. Methods add to `report`."""

    def __init__(self, subject: Subject, tests: Sequence[Sample], trains: Sequence[Sample]) -> None:
        self._subject, self._tests, self._trains = subject, tests, trains
        self._seed = subject.run.seed
        self.report = Report("Telling vague questions from clear", subject.setup)
        self._scores: list[Scores] = [{} for _ in tests]
        self._probe = self._train_probe() if trains else None
        for test, scores in zip(tests, self._scores, strict=True):
            if subject.gate:
                scores["Chat gate"] = np.array(subject.gate_scores(subject.gate, test))
            scores["Length"] = scaled([-len(text_of(example)) for example in test.examples])
            if trains:
                train = joined(trains)
                scores["TF-IDF"] = np.array(tfidf(train.examples, list(train.vague), test.examples))
        rows = [row for pair in zip(tests, self._scores, strict=True) for row in self._rows(*pair)]
        self.report.tables.insert(0, Table("methods", "Table 1: probe and controls", rows, SCALED))

    def compare(self, baselines: "Baselines", limit: int | None) -> None:
        """Every method on the first `limit` groups of each set, and the time that each takes."""
        respondent = Respondent.local(self._subject.model)
        rows, unread = [], 0
        for test, known in zip(self._tests, self._scores, strict=True):
            sample = test.first(limit)
            found = baselines.scores(sample.name, sample.examples)
            scores = {method: scaled(values) for method, values in found.items()}
            stated, failed = ask4conf(respondent, sample.examples, self._subject.run)
            scores["ASK4CONF"] = np.array(stated)
            unread += failed
            scores |= {method: values[: len(stated)] for method, values in known.items()}
            rows += self._rows(sample, scores)
        note = f"{SCALED} {unread_note(unread)}".strip()
        self.report.tables.insert(1, Table("baselines", "Table 1: with the baselines", rows, note))

        def alone(method: str, example: Example) -> float:
            return baselines.estimate(method, baselines.generations(example))

        methods: dict[str, Callable[[Example], Any]] = {m: partial(alone, m) for m in found}
        methods["ASK4CONF"] = partial(stated_ambiguity, respondent)
        if self._probe:
            layers, read = (self._probe.layer,), self._subject.reader.read
            read(self._tests[0].examples[0].turns[:1], layers)  # the prompt's head is read once
            methods["AU probe"] = lambda example: read(example.turns[-HORIZON:], layers)
        self._time(methods)

    def show_leak(self) -> None:
        """The paper's own probe, on CV-MedBench as released and with the telltale space removed."""
        read, train, rows = self._subject.raw_states, joined(self._trains), []
        edits: dict[str, Callable[[str], str]] = {"As released": str, "Space removed": unleak}
        for name, edit in edits.items():
            probe = Probe.train(train, read(train, edit))
            for test in self._tests:
                label: dict[str, Cell] = {"Input": name, "Layer": probe.layer}
                rows.append(self._row(test, label, probe.score(read(test, edit))))
        self.report.tables.append(Table("leak", "The last-token probe on the raw prompt", rows))

    def _train_probe(self) -> Probe:
        trained = [self._subject.states(train) for train in self._trains]
        tested = [self._subject.states(test) for test in self._tests]
        train = joined(self._trains)
        probe = Probe.train(train, np.concatenate(trained))
        for scores, states in zip(self._scores, tested, strict=True):
            scores["AU probe"] = probe.score(states)
        self.report.setup["Probe"] = str(probe)
        self.report.plots += probe_plots(probe, train, self._tests, tested, self._subject.run)
        if len(trained) > 1:
            self._transfer(trained, tested)
        return probe

    def _transfer(self, trained: Sequence[Array], tested: Sequence[Array]) -> None:
        rows = []
        for train, states in zip(self._trains, trained, strict=True):
            probe = Probe.train(train, states)
            label: dict[str, Cell] = {"Trained on": train.name, "Layer": probe.layer}
            for test, unseen in zip(self._tests, tested, strict=True):
                rows.append(self._row(test, label, probe.score(unseen)))
        self.report.tables.append(Table("transfer", "Table 3: trained on one set", rows))

    def _time(self, methods: Mapping[str, Callable[[Example], Any]]) -> None:
        examples = self._tests[0].examples[:TIMED]
        rows: list[dict[str, Cell]] = []
        for name in progress(list(methods), "Timing"):
            seconds = []
            for example in examples:
                started = time.perf_counter()
                methods[name](example)
                seconds.append(time.perf_counter() - started)
            mean = bootstrap(np.mean, seconds, seed=self._seed)
            rows.append({"Method": name, "n": len(seconds), "Seconds": mean})
        note = f"One question of {self._tests[0].name} at a time, until its score is known."
        self.report.tables.append(Table("latency", "Table 4: latency", rows, note))

    def _rows(self, sample: Sample, scores: Scores) -> list[dict[str, Cell]]:
        return [self._row(sample, {"Method": name}, values) for name, values in scores.items()]

    def _row(self, sample: Sample, label: dict[str, Cell], scores: Array) -> dict[str, Cell]:
        figures = {name: sample.estimate(of, scores, self._seed) for name, of in METRICS.items()}
        return {"Set": sample.name, **label, "n": len(scores), **figures}


def scaled(scores: ArrayLike) -> Array:
    values = np.asarray(scores, float)
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread else np.full(len(values), 0.5)


def unleak(prompt: str) -> str:
    before, mark, after = prompt.partition("\n\nQ:")
    return before + mark + after.lstrip()


def check_released(tests: Sequence[Sample], trains: Sequence[Sample]) -> None:
    prompts = (str(e.row.get("input")) for e in joined([*tests, *trains]).examples)
    if not trains or not all(map(CV_MEDBENCH.fullmatch, prompts)):
        raise InputError("--leak needs CV-MedBench as released, to train on and to test on.")
