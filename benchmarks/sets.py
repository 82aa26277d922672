"""Abstention on questions that were not calibrated on: `python benchmarks/sets.py DATA_FOLDER`."""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np

from askfirst import Guard
from askfirst.data.examples import Example, read_examples
from askfirst.decision.conformal import prediction_set
from askfirst.decision.rule import is_large
from askfirst.parallel import in_order
from askfirst.sets.risk import error_bound
from askfirst.training.metrics import share
from askfirst.training.sets import score_all, truth

OWN = Path(__file__).parent / "data"


def sample(count, *paths):
    return random.Random(0).sample(read_examples(*paths), count)


def sets_of(examples, alpha):
    settings = guard.settings.model_copy(update={"alpha": alpha})
    for example, scored in zip(examples, score_all(scorer, examples), strict=True):
        form = example.question.form
        labels, probabilities, *_ = scorer.rescore(form, scored)
        cutoff = guard.sets.cutoff(form, settings)
        yield labels, probabilities, prediction_set(labels, probabilities, cutoff, "lac")


def gate_passes(examples):
    found = list(in_order(lambda example: guard.assess(example.messages), examples))
    print("  gate:", dict(Counter(f.reason for f in found)))
    return np.array([f.decision == "answer" for f in found])


def report(name, examples, with_gate=False):
    print(f"{name}, n={len(examples)}")
    passes = gate_passes(examples) if with_gate else None
    for alpha in options.alphas:
        rows = []
        for example, (labels, p, chosen) in zip(examples, sets_of(examples, alpha), strict=True):
            right = truth(example, labels)
            guess = 0 if example.question.form == "open" else np.argmax(p)
            rows.append((labels[right] in chosen, not is_large(chosen, 1), guess != right))
        covered, answered, wrong = np.array(rows).T
        print(f"  alpha {alpha}: coverage", share(covered), "always answering errs", share(wrong))
        ways = {"set alone": answered} | ({"with the gate": answered & passes} if with_gate else {})
        for way, given in ways.items():
            errors, bound = wrong[given].sum(), error_bound(wrong[given].sum(), given.sum())
            print(f"    {way}: answered {share(given)}, wrong {errors}/{given.sum()} < {bound:.3f}")


def exams():
    report("MMLU", sample(options.mmlu, *sorted((options.data / "mmlu").glob("*_test.csv"))))
    report("MedQA", sample(options.medqa, options.data / "medqa"))


def everyday():
    report("Yes or no", examples := read_examples(OWN / "everyday_yes_no.jsonl"), with_gate=True)
    prompt = scorer.recipe.prompts["yes_no"]

    def errs(example):
        said = np.argmax(guard.answerer.weigh(prompt, example.question.prompt, ("Yes", "No", "It")))
        return ["yes", "no", "it depends"][said] != example.answers[0]

    print("  the model's own first word errs", share(list(in_order(errs, examples))))
    report("Open", read_examples(OWN / "everyday_open.jsonl"), with_gate=True)


def decide(examples):
    found = list(in_order(lambda e: guard.take_turn(guard.read(e.messages)).assessment, examples))
    print("  reasons:", dict(Counter(one.reason for one in found)))
    return np.array([one.decision == "answer" for one in found])


def invented():
    examples = read_examples(OWN / "invented.jsonl")
    print(f"Invented, n={len(examples)}: not answered", share(~decide(examples)))


def kqa():
    from transformers import pipeline

    examples = sample(options.kqa, options.data / "kqa/questions_w_answers.jsonl")
    print(f"K-QA, n={len(examples)}: answered", share(answered := decide(examples)))
    examples = [example for example, given in zip(examples, answered, strict=True) if given]
    replies = in_order(lambda e: guard.invoke(e.messages, max_tokens=80).text, examples)
    judge = pipeline("text-classification", "facebook/bart-large-mnli")
    flags = []
    for example, reply in zip(examples, list(replies), strict=True):
        pairs = [{"text": reply, "text_pair": fact} for fact in example.row["must_have"]]
        flags.append(any(verdict["label"] == "contradiction" for verdict in judge(pairs)))
    print(f"  contradict a must-have statement, n={len(flags)}:", share(flags))


def position():
    examples = read_examples(options.data / "mmlu/anatomy_val.csv")
    turned = [
        Example.of(e.stem, np.roll(e.options, n).tolist()) for e in examples for n in range(4)
    ]
    mass = np.mean([scored.probabilities for scored in score_all(scorer, turned)], 0)
    print(f"Mean probability by position, {len(examples)} questions in 4 rotations:", mass.round(2))


PARTS = {part.__name__: part for part in (everyday, invented, exams, position, kqa)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds mmlu/, medqa/ and kqa/")
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--alphas", nargs="+", type=float, default=[0.05, 0.1])
parser.add_argument("--mmlu", type=int, default=300)
parser.add_argument("--medqa", type=int, default=60)
parser.add_argument("--kqa", type=int, default=40)
options = parser.parse_args()
guard = Guard.from_pretrained(audit=False)
scorer = guard.sets.scorer
for name in options.only:
    PARTS[name]()
