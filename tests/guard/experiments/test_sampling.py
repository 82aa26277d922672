"""Samples, resumption, and the probe's choice of layer."""

import numpy as np
import pytest
from exams import twins, write_rows

from askfirst import InputError
from askfirst.data.examples import Example
from askfirst.experiments.probe import Probe
from askfirst.experiments.run import Run
from askfirst.experiments.samples import read_sets
from askfirst.training.metrics import auroc


def ids(sample):
    return [[example.row["id"] for example in group] for group in sample.groups]


def test_a_sample_keeps_twins_together_and_grows_with_its_limit(tmp_path):
    file = write_rows(tmp_path / "exam.jsonl", twins(range(30)))
    small, large, other = (
        ids(read_sets([file], [], 1, run)[0][0]) for run in (Run(0, 4), Run(0, 9), Run(1, 4))
    )
    assert small == large[:4] != other
    assert all(one == twin for one, twin in large)


def test_training_never_sees_a_tested_question(tmp_path):
    write_rows(tmp_path / "bench/one/test/rows.jsonl", twins(range(5)))
    write_rows(tmp_path / "bench/one/train/rows.jsonl", twins(range(10)))
    (test,), (train,) = read_sets([str(tmp_path / "bench")], [], 100, Run())
    assert test.name == train.name == "one"
    assert sorted(pair[0] for pair in ids(train)) == [5, 6, 7, 8, 9]


def test_unusable_training_sets_are_refused(tmp_path):
    file = write_rows(tmp_path / "exam.jsonl", twins(range(5)))
    tagged = [row | {"example_tags": ["theme:hedging"]} for row in twins(range(5, 10))]
    with pytest.raises(InputError, match="testing only"):
        read_sets([file], [write_rows(tmp_path / "bench.jsonl", tagged)], 9, Run())
    with pytest.raises(InputError, match="not tested"):
        read_sets([file], [file], 9, Run())


def test_intervals_resample_whole_pairs(tmp_path):
    (test,), _ = read_sets([write_rows(tmp_path / "exam.jsonl", twins(range(8)))], [], 1, Run())
    assert test.estimate(lambda vague, _: vague.mean(), np.zeros(16), 0) == (0.5, 0.5, 0.5)
    _, low, high = test.estimate(lambda _, scores: scores.mean(), test.owners, 0)
    assert low < 3.5 < high


def test_an_interrupted_run_resumes_and_a_finished_one_is_forgotten():
    examples, seen = [Example.of(text) for text in ("a", "bb")], []

    def length(example):
        seen.append(example.stem)
        return len(example.stem)

    def interrupted():
        with Run() as run:
            run.each("", "lengths", length, examples[:1])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    for keep, expected in [(True, ["a", "bb"]), (False, []), (False, ["a", "bb"])]:
        with Run(keep=keep) as run:
            assert run.each("", "lengths", length, examples) == [1, 2]
        assert sorted(seen) == expected
        seen.clear()


def test_the_probe_finds_the_layer_that_holds_the_signal(tmp_path):
    (sample,), _ = read_sets([write_rows(tmp_path / "exam.jsonl", twins(range(40)))], [], 1, Run())
    train, test = np.random.default_rng(0).normal(size=(2, 80, 3, 100))
    for states in (train, test):
        states[:, 1, :10] += 2 * sample.vague[:, None]
    probe = Probe.train(sample, train)
    assert probe.layer == 2
    assert auroc(sample.vague, probe.score(test)) > 0.95
    # With more features than rows, noise would score 1 on rows that the fit had seen.
    assert max(probe.validation[0], probe.validation[2]) < 0.75
