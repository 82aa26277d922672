"""Made-up exam questions in the public sets' layouts, and a respondent that follows a script."""

import json

from models import SMALL

DRUGS = ["aspirin", "insulin", "digoxin", "lithium"]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def stems(number):
    clear = f"A {20 + number}-year-old with a potassium of 6 sees halos. Which drug did it?"
    return clear, f"Someone in bed {number} feels off. Which drug did it?"


def twins(numbers):
    return [
        {"id": n, "label": label, "question": stem, "options": DRUGS, "answer": "C"}
        for n in numbers
        for label, stem in zip(("clear", "vague"), stems(n), strict=True)
    ]


def released(numbers):
    """As CV-MedBench, but with nothing except the leak to tell a pair's sides apart."""
    options = "".join(f"\n{letter}. {drug}" for letter, drug in zip("ABCD", DRUGS, strict=True))
    return [
        {
            "input": f"Pick one.\n\nQ:{' ' * label}{stems(n)[0]}{options}\nAnswer:",
            "output": "C",
            "label": label,
            "id": n,
        }
        for n in numbers
        for label in (0, 1)
    ]


def perturbed(numbers):
    return [
        {"question": vague, "original_question": clear, "options": DRUGS, "answer": "C"}
        for clear, vague in map(stems, numbers)
    ]


def case(number):
    return {
        "question": "Which drug did it?",
        "context": [f"A patient in bed {number} feels off", "He takes a pill and sees halos."],
        "facts": ["1. He is 70 years old.", "2. He takes a pill and sees halos.", "3. He farms."],
        "options": dict(zip("ABCD", DRUGS, strict=True)),
        "answer_idx": "C",
    }


def make_judge(folder):
    """Save a tiny random entailment model, and return its folder."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    config = BertConfig(
        vocab_size=len(tokenizer), hidden_size=16, intermediate_size=16, num_hidden_layers=1,
        num_attention_heads=1, id2label=labels, label2id={v: k for k, v in labels.items()},
    )  # fmt: skip
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


class Scripted:
    """Knows the answer where the halos are mentioned. Otherwise it abstains, or else guesses."""

    name = identity = "scripted"

    def __init__(self, reply=lambda _: "0.9"):
        self.reply = reply
        self.weighed = []

    def say(self, messages, limit, opening=""):
        text = self.reply(messages[-1]["content"])
        return text, len(text) < 4 * limit

    def weigh(self, question, shots=(), reasoning=0):
        self.weighed.append((question, shots, reasoning))
        if "halos" in question.text:
            weights = [20 if "digoxin" in option else 1 for option in question.options]
        else:
            guesses = {"abstain": 4, "aspirin": 3}
            weights = [guesses.get(option.split()[-1], 2) for option in question.options]
        return [weight / sum(weights) for weight in weights]
