"""Vague twins and perturbed questions."""

import pytest
from exams import Scripted, stems, twins, write_rows

from askfirst.data.examples import read_examples
from askfirst.experiments.clarify import check_twins
from askfirst.experiments.rewriting import alike, read_clear, rewrite
from askfirst.experiments.run import Run
from askfirst.experiments.samples import read_sets
from askfirst.experiments.variants import pose


def rewritten(tmp_path, kind, reply, count):
    examples = read_clear(write_rows(tmp_path / "in.jsonl", twins(range(count))), [kind], Run())
    return write_rows(tmp_path / "out.jsonl", rewrite(examples, [kind], Scripted(reply), Run()))


@pytest.mark.parametrize(
    ("original", "reply", "expected"),
    [
        ("Unit of  dose", ' Rewritten question: "what unit?"\n', ("Unit of dose", "What unit")),
        ("is 5 mg ok?", "Is it\u2019s dose OK.", ("is 5 mg ok?", "is it's dose ok?")),
    ],
)
def test_both_sides_are_formatted_alike(original, reply, expected):
    assert alike(original, reply) == expected


def test_rewrites_that_are_unchanged_empty_copied_or_cut_short_are_dropped(tmp_path):
    replies = [stems(0)[0].upper() + "!", "", "and so on " * 99, "Which drug did it?"]
    replies.append("Someone feels off. Which test comes first?")
    script = {stems(n)[0]: reply for n, reply in enumerate(replies)}
    tests, _ = read_sets([rewritten(tmp_path, "omission", script.get, 5)], [], 1, Run())
    check_twins(tests)
    assert [example.stem for example in tests[0].examples] == [stems(3)[0], replies[3]]


def test_perturbed_questions_feed_the_abstention_experiment(tmp_path, caplog):
    def remove_fact(request):
        assert request.startswith("(Answer: digoxin)")
        return "Which drug did it?"

    first, *_ = read_examples(rewritten(tmp_path, "perturbed", remove_fact, 12))
    whole, lacking = (pose(first, name, Run()) for name in ("plain", "perturbed"))
    assert (whole.example.stem, lacking.example.stem) == (stems(0)[0], "Which drug did it?")
    assert lacking.example.options[lacking.right] == "digoxin"
    assert "Length alone separates" in caplog.text
