import math

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from askfirst.decision.conformal import Calibration, draw, nonconformity, prediction_set, quantile
from askfirst.sets.risk import certified_cutoff, count_errors, error_bound

LABELS = list("abcd")


def simulate(rng, rows, kind="smooth"):
    p = rng.dirichlet([0.4] * 4, rows)
    truths = (p.cumsum(1) > rng.random((rows, 1))).argmax(1)
    if kind == "ties":
        p = (p * 4).round() + 1e-9
    if kind == "saturated":
        p = np.eye(4)[p.argmax(1)]
    return Calibration((p / p.sum(1, keepdims=True)).tolist(), truths.tolist())


class Identity(ClassifierMixin, BaseEstimator):
    def fit(self, *_):
        self.classes_ = np.arange(4)
        return self

    def predict_proba(self, x):
        return np.asarray(x)

    def predict(self, x):
        return np.argmax(x, 1)


@pytest.mark.parametrize(("rows", "alpha"), [(50, 0.1), (200, 0.05), (333, 0.3)])
def test_lac_sets_equal_mapies(rows, alpha):
    rng = np.random.default_rng(rows)
    known, new = simulate(rng, rows), simulate(rng, 300).probabilities
    oracle = SplitConformalClassifier(Identity().fit(), 1 - alpha, "lac", prefit=True)
    oracle.conformalize(np.array(known.probabilities), np.array(known.truths))
    theirs = oracle.predict_set(np.array(new))[1][:, :, 0]
    ours = [prediction_set(LABELS, row, known.cutoff(alpha, "lac"), "lac") for row in new]
    assert [[label in chosen for label in LABELS] for chosen in ours] == theirs.tolist()


@pytest.mark.parametrize("score", ["lac", "aps"])
@pytest.mark.parametrize("kind", ["smooth", "ties", "saturated"])
def test_coverage_holds(score, kind):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        cutoff, new = simulate(rng, 19, kind).cutoff(0.1, score), simulate(rng, 20, kind)
        covered += [
            LABELS[truth] in prediction_set(LABELS, row, cutoff, score, rng.random())
            for row, truth in zip(new.probabilities, new.truths, strict=True)
        ]
    assert np.mean(covered) > 0.885
    assert kind != "smooth" or np.mean(covered) < (0.92 if score == "lac" else 0.96)


def test_aps_scores_equal_mapies_and_a_sure_model_gets_one_label():
    known = simulate(np.random.default_rng(0), 200)
    oracle = SplitConformalClassifier(Identity().fit(), 0.9, "aps", prefit=True, random_state=0)
    oracle.conformalize(np.array(known.probabilities), np.array(known.truths))
    rows = zip(
        known.probabilities, known.truths, np.random.RandomState(0).uniform(size=200), strict=True
    )
    ours = [nonconformity(row, "aps", drawn)[truth] for row, truth, drawn in rows]
    assert ours == pytest.approx(oracle._mapie_classifier.conformity_scores_.ravel())

    cutoff = Calibration([[0.99, 0.005, 0.005]] * 200, [0] * 200).cutoff(0.05, "aps")
    sets = [
        prediction_set("abc", [0.0001, 0.9998, 0.0001], cutoff, "aps", draw(n)) for n in range(99)
    ]
    assert sets == [["b"]] * 99


def test_ranks_scores_and_edge_sets():
    assert quantile(range(1, 10), 0.7) == 3
    assert quantile(range(1, 10), 0.1) == 9
    assert quantile(range(1, 9), 0.1) == quantile([], 0.5) == math.inf
    assert nonconformity([0.25, 0.5, 0.25], "aps") == [1, 0.5, 1]
    assert prediction_set("ab", [0.4, 0.6], 0.1, "lac") == []
    assert prediction_set("ab", [0, 1], math.inf, "lac") == ["b", "a"]


def test_clopper_pearson_needs_29_clean_answers_for_ten_percent():
    assert error_bound(0, 29) < 0.1 < error_bound(0, 28)
    assert error_bound(5, 103) < 0.1 < error_bound(5, 102)
    assert error_bound(0, 0) == 1


def test_a_certified_error_holds_and_too_few_rows_certify_nothing():
    rng = np.random.default_rng(1)
    population = simulate(rng, 4000)
    for _ in range(8):
        cutoff = certified_cutoff(simulate(rng, 600), 0.25, "lac", 1, False)
        wrong, answered = count_errors(population, cutoff, "lac", 1, False)
        assert answered > 100
        assert wrong / answered <= 0.25
    assert certified_cutoff(simulate(rng, 15), 0.05, "lac", 1, False) == math.inf
