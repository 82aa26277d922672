"""Labelled sets of questions, in which a clear question and its vague twin stay together."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from askfirst.data.examples import Example, read_examples
from askfirst.errors import InputError
from askfirst.experiments.run import Run
from askfirst.gate.reader import turn_key
from askfirst.training.controls import warn_of_giveaways
from askfirst.training.metrics import Array, Estimate, bootstrap
from askfirst.training.sets import truth

logger = logging.getLogger("askfirst")

FEWEST_GROUPS = 3
"""Of each class in a training set: one for each fold."""


@dataclass(frozen=True)
class Sample:
    name: str
    groups: list[list[Example]]
    """Rows that share an `id`. Any other row is a group of its own."""

    @property
    def examples(self) -> list[Example]:
        return [example for group in self.groups for example in group]

    @property
    def vague(self) -> Array:
        return np.array([example.label == "vague" for example in self.examples])

    @property
    def owners(self) -> Array:
        """Each example's group."""
        return np.repeat(np.arange(len(self.groups)), [len(group) for group in self.groups])

    def first(self, limit: int | None) -> "Sample":
        return Sample(self.name, self.groups[:limit])

    def estimate(self, metric: Callable[..., Any], scores: ArrayLike, seed: int) -> Estimate:
        """Resamples whole groups, since twins are not independent."""
        owners, vague, values = self.owners, self.vague, np.asarray(scores)

        def of(groups: Array) -> Any:
            times = np.bincount(groups, minlength=len(self.groups))[owners]
            return metric(vague.repeat(times), values.repeat(times))

        return bootstrap(of, np.arange(len(self.groups)), seed=seed)


def read_sets(
    files: Sequence[str], train: Sequence[str], train_limit: int, run: Run
) -> tuple[list[Sample], list[Sample]]:
    """The test sets and the training sets. CV-MedBench's folders hold both."""
    paths = [path for file in files for path in _splits(file, "test") or [file]]
    tests = [sample.first(run.limit) for sample in _read(paths, run)]
    paths = [path for file in train for path in _splits(file, "train") or [file]]
    paths = paths or [path for file in files for path in _splits(file, "train")]
    return tests, _read_training(paths, tests, train_limit, run)


def names_of(paths: Sequence[str]) -> dict[str, str]:
    """Each path by its short name, or by itself where two would share one."""
    named = (path.parent if path.name in ("train", "test") else path for path in map(Path, paths))
    names = [path.name.partition(".")[0] for path in named]
    pairs = zip(names, paths, strict=True)
    return {name if name and names.count(name) == 1 else path: path for name, path in pairs}


def joined(samples: Sequence[Sample]) -> Sample:
    groups = [group for sample in samples for group in sample.groups]
    return Sample(" + ".join(sample.name for sample in samples), groups)


def right_option(example: Example) -> int:
    if example.question.form != "options":
        raise InputError(f"{example.place}: this experiment needs a question with options.")
    return truth(example, example.question.options)


def options_of(example: Example) -> list[str]:
    return [option.partition(". ")[2] for option in example.question.options]


def _splits(source: str, split: str) -> list[str]:
    folder = Path(source).expanduser()
    found = sorted([*folder.glob(split), *folder.glob(f"*/{split}")])
    return [str(path) for path in found if path.is_dir()]


def _read_training(
    paths: Sequence[str], tests: Sequence[Sample], limit: int, run: Run
) -> list[Sample]:
    """Without any group that shares a text with `tests`."""
    tested = {turn_key(example.turns) for test in tests for example in test.examples}
    samples = []
    for whole in _read(paths, run):
        if any("example_tags" in example.row for example in whole.examples):
            raise InputError(f"{whole.name} is HealthBench, which is for testing only.")
        groups = [g for g in whole.groups if tested.isdisjoint(turn_key(e.turns) for e in g)]
        if shared := len(whole.groups) - len(groups):
            logger.warning("Left %d tested questions out of training on %s.", shared, whole.name)
        sample = Sample(whole.name, groups[:limit])
        classes = (sample.owners[sample.vague == vague] for vague in (False, True))
        if min(len(set(owners)) for owners in classes) < FEWEST_GROUPS:
            raise InputError(
                f"Training on {whole.name} needs {FEWEST_GROUPS} clear and {FEWEST_GROUPS} vague "
                "questions that are not tested."
            )
        samples.append(sample)
    return samples


def _read(paths: Sequence[str], run: Run) -> list[Sample]:
    samples = []
    for name, path in names_of(paths).items():
        examples = [e for e in read_examples(path) if e.label in ("clear", "vague")]
        if len({example.label for example in examples}) < 2:
            raise InputError(f"{path} needs rows labelled clear, and rows labelled vague.")
        warn_of_giveaways(examples)
        groups: dict[str, list[Example]] = {}
        for example in examples:
            groups.setdefault(str(example.row.get("id", example.place)), []).append(example)
        samples.append(Sample(name, run.shuffled(list(groups.values()))))
    return samples
