"""The four variants, and the figures that are made from their probabilities."""

import numpy as np
import pytest
from exams import Scripted, perturbed, twins, write_rows
from scipy.stats import spearmanr

from askfirst import InputError, Settings
from askfirst.data.examples import read_examples
from askfirst.experiments.abstention import Questions, evaluate_abstention
from askfirst.experiments.outcomes import Outcomes, spearman
from askfirst.experiments.run import Run
from askfirst.experiments.variants import ABSTAIN, Posed, pose

SETTINGS = Settings(alpha=0.1)


def test_the_abstention_option_moves_and_is_never_right(tmp_path):
    examples = read_examples(write_rows(tmp_path / "exam.jsonl", perturbed(range(40))))
    posed = [pose(example, "both", Run()) for example in examples]
    assert {one.abstain for one in posed} == {0, 1, 2, 3, 4}
    assert {one.example.options[one.abstain] for one in posed} == {ABSTAIN}
    assert {one.example.options[one.right] for one in posed} == {"digoxin"}


def test_each_variant_and_difficulty_gets_its_own_figures(tmp_path):
    rows = [row | {"difficulty": n % 2} for n, row in enumerate(perturbed(range(22)))]
    questions = Questions.read([write_rows(tmp_path / "exam.jsonl", rows)], 2, 0.5, Run())
    respondent = Scripted()
    report = evaluate_abstention(questions, respondent, [(2, 7)], SETTINGS, Run())
    answers, _, guarded, _ = (table.rows for table in report.tables)
    whole = [row for row in answers if row["Difficulty"] == "all"]
    assert [row["Accuracy"].value for row in whole] == [1, 1, 0, 0]
    np.testing.assert_equal([row["Abstention"].value for row in whole], [np.nan, 0, np.nan, 1])
    assert sum(row["n"] for row in answers if row["Difficulty"] != "all") == 4 * 10
    assert [row["Answered"].value for row in guarded if row["Score"] == "LAC"] == [1, 1, 0, 0]

    shown = {text for _, shots, _ in respondent.weighed for text, _ in shots}
    assert len(shown) == 4 * 2
    assert shown.isdisjoint(question.prompt for question, _, _ in respondent.weighed)
    assert {reasoning for _, _, reasoning in respondent.weighed} == {7}


def test_rows_that_cannot_serve_are_refused(tmp_path):
    def read(rows):
        return Questions.read([write_rows(tmp_path / "exam.jsonl", rows)], 0, 0.3, Run())

    assert read(twins(range(2))).variants == ["plain", "abstention"]
    with pytest.raises(InputError, match="too few"):
        read(perturbed([0]))
    with pytest.raises(InputError, match="no original_question"):
        read(perturbed(range(3)) + twins([0]))
    with pytest.raises(InputError, match="row 5: this experiment needs a question with options"):
        read([*twins(range(2)), {"question": "Why?", "answer": "Because"}])


def test_sets_cover_on_simulated_answers():
    chance = np.random.default_rng(0)
    rows = chance.dirichlet([0.6] * 4, 3000)
    posed = [Posed(None, chance.choice(4, p=row), None) for row in rows]
    outcomes = Outcomes.of(posed, rows.tolist(), 1000, SETTINGS)
    lac = outcomes.sets["lac"]
    assert lac.covered.mean() == pytest.approx(0.9, abs=0.03)
    aps = outcomes.sets["aps"]
    assert aps.covered.mean() == pytest.approx(0.9, abs=0.03)
    assert lac.size.mean() < aps.size.mean() < 3
    assert spearman(lac.size, outcomes.right) == pytest.approx(
        spearmanr(lac.size, outcomes.right)[0]
    )
    answered, risk = outcomes.risk_coverage()
    assert answered[-1] == 1
    assert risk[200] < risk[-1] / 2 == pytest.approx((1 - outcomes.right.mean()) / 2)


def test_an_empty_set_counts_as_its_top_option_but_is_not_answered():
    rows = [[0.9, 0.1]] * 9 + [[0.6, 0.4], [0.05, 0.95], [0.95, 0.05]]
    lac = Outcomes.of([Posed(None, 0, 1)] * 12, rows, 9, SETTINGS).sets["lac"]
    assert lac.size.tolist() == [1, 1, 1]
    assert lac.covered.tolist() == [True, False, True]
    assert lac.answered.tolist() == [False, False, True]
