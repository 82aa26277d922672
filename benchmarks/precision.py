"""How far precision moves the scores: `python benchmarks/precision.py`."""

from pathlib import Path

import numpy as np

from askfirst import Guard, Settings
from askfirst.assembly import assemble
from askfirst.data.examples import CORPUS, read_examples
from askfirst.parallel import in_order

dialogues = read_examples(Path(__file__).parent / "data/dialogues.jsonl")[:30]
questions = [e.question for e in read_examples(CORPUS / "sets") if e.options][::20]


def measure(precision):
    # As for a calibration, so that none is made: the options need none.
    guard = Guard(*assemble(Settings.load(precision=precision), audit=False, updating=True))
    found = list(in_order(lambda example: guard.assess(example.messages), dialogues))
    options = np.concatenate(
        [s.probabilities for s in in_order(guard.sets.scorer.score, questions)]
    )
    return np.array([f.au_score for f in found]), np.array([f.decision for f in found]), options


print(len(dialogues), "messages and", len(questions), "questions with options, against float32")
scores, decisions, options = measure("full")
for precision in ("8bit", "4bit"):
    other_scores, other_decisions, other_options = measure(precision)
    moves = abs(other_scores - scores)
    print(
        f"{precision}: AU score moves {moves.mean():.3f} on average, {moves.max():.3f} at most;",
        f"{(decisions != other_decisions).sum()} decisions change;",
        f"option probabilities move {abs(other_options - options).mean():.3f}",
    )
