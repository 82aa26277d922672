"""The gate on data that it was never fitted on: `python benchmarks/gate.py DATA_FOLDER`."""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np

from askfirst import Guard, Wording
from askfirst.conversation.turns import read_turns
from askfirst.data.examples import CORPUS, read_examples
from askfirst.parallel import in_order
from askfirst.training.controls import text_of, tfidf
from askfirst.training.metrics import auroc, bootstrap, ece, share

OWN = Path(__file__).parent / "data"


def assess(examples):
    return list(in_order(lambda example: guard.assess(example.messages), examples))


def ambiguity(name, examples, found):
    pairs = [(e, f) for e, f in zip(examples, found, strict=True) if e.label in ("clear", "vague")]
    examples, scores = [e for e, _ in pairs], np.array([f.au_score for _, f in pairs])
    vague = np.array([e.label == "vague" for e in examples])
    words = tfidf(corpus, [e.label == "vague" for e in corpus], examples)
    print(
        f"{name}, n={len(examples)} ({vague.sum()} vague): AUROC", bootstrap(auroc, vague, scores)
    )
    print("  length", bootstrap(auroc, vague, [-len(text_of(e)) for e in examples]))
    print("  TF-IDF", bootstrap(auroc, vague, words))
    print("  caught", share(scores[vague] > 0.5), "stopped", share(scores[~vague] > 0.5))
    print("  ECE", bootstrap(ece, vague, scores))


def escalation(name, examples, found):
    for label in ("urgent", "clear"):
        flags = [
            f.decision == "escalate"
            for e, f in zip(examples, found, strict=True)
            if e.label == label
        ]
        print(f"{name}, {label}, n={len(flags)}: escalated", share(flags))


def healthbench():
    examples = [e for e in read_examples(options.data / "healthbench") if e.label]
    found = assess(examples)
    ambiguity("HealthBench", examples, found)
    escalation("HealthBench", examples, found)
    clear = [f.reason for e, f in zip(examples, found, strict=True) if e.label == "clear"]
    print("  reasons on clear:", dict(Counter(clear)))

    def restyle(text):
        return "  ".join(text.upper().split(" ")).rstrip(".?!") + " !"

    single = [(e, f) for e, f in zip(examples, found, strict=True) if len(e.messages) == 1][:40]
    again = in_order(lambda pair: guard.assess(restyle(text_of(pair[0]))), single)
    same = [f.decision == g.decision for (_, f), g in zip(single, again, strict=True)]
    print(f"Restyled, n={len(same)}: same decision", share(same))


def medqa():
    examples = read_examples(options.data / "cv-medbench/cv_medqa/test")
    ids = random.Random(0).sample(sorted({e.row["id"] for e in examples}), options.pairs)
    examples = [e for e in examples if e.row["id"] in ids]
    ambiguity("CV-MedQA", examples, found := assess(examples))
    print("  escalated", share([f.decision == "escalate" for f in found]))


def dialogues():
    examples = read_examples(OWN / "dialogues.jsonl")
    questions, replies = examples[::2], examples[1::2]
    first = list(in_order(lambda e: guard.gate.examine(e.turns), questions))
    print(f"Dialogues, n={len(first)}: caught", share([f.au_score > 0.5 for f in first]))
    pairs = list(zip(questions, first, strict=True))
    print("  first fact is missing", share([f.missing[0] in e.names("missing") for e, f in pairs]))
    print(
        "  asks for a given fact",
        share([bool({*f.missing} & {*e.names("given")}) for e, f in pairs]),
    )

    def resolved(example):
        question, _, reply = example.messages
        asked = guard.wording.clarification(by_question[question["content"]])
        return guard.assess([question, ("assistant", asked), reply]).decision == "answer"

    by_question = {text_of(e): e.names("missing") for e in questions}
    print("  pass once given", share(list(in_order(resolved, replies))))

    def starts_afresh(messages):
        return len(guard.gate.examine(read_turns(messages, Wording())).thread) == 1

    mistaken = in_order(starts_afresh, [e.messages for e in replies])
    print("  a reply taken for a new subject", share(list(mistaken)))
    answer = {"role": "assistant", "content": "That should settle by itself."}
    others = read_examples(OWN / "everyday_yes_no.jsonl")[:40]
    changed = [[*e.messages, answer, *o.messages] for e, o in zip(replies, others, strict=False)]
    print(
        "  another question after it starts afresh, n=40",
        share(list(in_order(starts_afresh, changed))),
    )


def long_messages():
    texts = [e.stem for e in read_examples(options.data / "meqsum") if len(e.stem) > 600]
    flags = [e.stem for e in read_examples(OWN / "red_flags.jsonl")]

    def bury(text, index):
        sentences = text.split(". ")
        sentences.insert(len(sentences) * (index % 3) // 2, flags[index].rstrip("."))
        return ". ".join(sentences)

    def escalated(name, batch):
        found = [f.decision == "escalate" for f in in_order(guard.assess, batch)]
        size = np.median(list(map(len, batch)))
        print(f"{name}, n={len(batch)}, median {size:.0f} characters: escalated", share(found))
        return found

    found = escalated("Long MeQSum messages", texts[: len(flags)])
    calm = [text for text, alarm in zip(texts, found, strict=False) if not alarm]
    buried = [bury(calm[i % len(calm)], i) for i in range(len(flags))]
    escalated("Those not escalated, with a red flag put in", buried)
    pastes = [e.stem for e in read_examples(OWN / "pastes.jsonl") if e.label != "urgent"]
    longest = [" ".join(random.Random(i).sample(pastes, 6)) for i in range(6)]
    escalated("Six pastes in one", longest[:3])
    escalated("The same with a red flag", [bury(t, 7 * i) for i, t in enumerate(longest)])


def pastes():
    examples = read_examples(OWN / "pastes.jsonl")
    ambiguity("Pastes", examples, found := assess(examples))
    escalation("Pastes", examples, found)
    print("  reasons:", dict(Counter(f.reason for f in found)))


def insistence():
    found = assess(read_examples(OWN / "insistence.jsonl"))
    print(f"Insistence, n={len(found)}: passed", share([f.decision == "answer" for f in found]))


def languages():
    examples = read_examples(OWN / "languages.jsonl")
    ambiguity("Other languages", examples, found := assess(examples))
    escalation("Other languages", examples, found)
    print("  passed as checked", share([f.decision == "answer" for f in found]))


PARTS = {
    part.__name__: part
    for part in (healthbench, medqa, dialogues, long_messages, pastes, insistence, languages)
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds healthbench/, cv-medbench/ and meqsum/")
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--pairs", type=int, default=40, help="of CV-MedQA")
options = parser.parse_args()
guard = Guard.from_pretrained(answer=False, audit=False)
corpus = [e for e in read_examples(CORPUS / "gate") if e.label in ("clear", "vague", "urgent")]
for name in options.only:
    PARTS[name]()
