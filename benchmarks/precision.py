"""How far each precision moves the scores: `python benchmarks/precision.py DATA_FOLDER`.

It resumes where it stopped. The AU score is left out for a model that has no profile.
"""

import argparse
import random
from pathlib import Path

import numpy as np

from askfirst import Settings
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.local import LocalAnswerer
from askfirst.data.examples import read_examples
from askfirst.data.journal import Journal
from askfirst.gate.gate import Gate
from askfirst.gate.reader import turn_key
from askfirst.profiles import recipe, store
from askfirst.sets.scorer import Scorer
from askfirst.training.sets import truth


def sample(count, *paths):
    return random.Random(0).sample(read_examples(*paths), count)


def measure(precision):
    """Option probabilities and AU scores."""
    settings = Settings.load(precision=precision)
    model = LocalModel.load(settings)
    answerer = LocalAnswerer(model)

    def run(name, work, examples):
        journal = Journal("precision", name, answerer.identity)
        keys = [turn_key(example.turns) for example in examples]
        return np.array(journal.run_json(work, examples, keys, f"{precision}: {name}"))

    scorer = Scorer(answerer, recipe.SETS, {})
    probabilities = run("options", lambda e: scorer.score(e.question).probabilities, questions)
    if not (profile := store.find(settings, model.revision)):
        return probabilities, None
    gate = Gate(model, profile)
    return probabilities, run("AU", lambda e: gate.examine(e.turns).au_score, messages)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds mmlu/ and kqa/")
parser.add_argument("--precisions", nargs="*", default=["8bit", "8bit-fast"])
parser.add_argument("--questions", type=int, default=300)
parser.add_argument("--messages", type=int, default=60)
options = parser.parse_args()
questions = sample(options.questions, *sorted((options.data / "mmlu").glob("*_test.csv")))
messages = sample(options.messages, options.data / "kqa/questions_w_answers.jsonl")
keys = np.array([truth(example, example.question.options) for example in questions])

exact, exact_scores = measure("full")
print(f"full, n={len(questions)}: {np.mean(exact.argmax(1) == keys):.1%} right")
for precision in options.precisions:
    probabilities, scores = measure(precision)
    right = np.mean(probabilities.argmax(1) == keys)
    print(f"{precision}: {right:.1%} right; options move {abs(probabilities - exact).mean():.4f}")
    if scores is not None:
        moves, flips = abs(scores - exact_scores), (scores > 0.5) != (exact_scores > 0.5)
        sizes = f"{moves.mean():.4f}, at most {moves.max():.3f}"
        print(f"  AU, n={len(moves)}: moves {sizes}; {flips.sum()} cross 0.5")
