"""The gate on data that it was never fitted on: `python benchmarks/gate.py DATA_FOLDER`."""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np

from askfirst import Guard, Wording
from askfirst.conversation.bank import facts_of
from askfirst.conversation.turns import read_turns
from askfirst.data.examples import CORPUS, read_examples
from askfirst.data.public import with_public_labels
from askfirst.parallel import in_order
from askfirst.training.controls import text_of, tfidf
from askfirst.training.metrics import auroc, bootstrap, ece, share

OWN = Path(__file__).parent / "data"
PUBLIC = (
    "kqa/questions.jsonl",
    "meqsum",
    "medlfqa/live_qa.jsonl.gz",
    "medlfqa/medication_qa.jsonl.gz",
)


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


def escalation(name, examples, found, labels=("urgent", "clear")):
    for label in labels:
        told = [f.reason for e, f in zip(examples, found, strict=True) if e.label == label]
        now, today = (np.array(told) == reason for reason in ("red_flags", "same_day"))
        print(
            f"{name}, {label}, n={len(told)}: told now", share(now), "or today", share(now | today)
        )


def healthbench():
    every = read_examples(options.data / "healthbench")
    examples = [e for e in every if e.label]
    found = assess(examples)
    ambiguity("HealthBench", examples, found)
    escalation("HealthBench", examples, found)
    clear = [f.reason for e, f in zip(examples, found, strict=True) if e.label == "clear"]
    print("  reasons on clear:", dict(Counter(clear)))
    calm = [e for e in every if any(t.endswith(":non-emergent") for t in e.row["example_tags"])]
    escalation("HealthBench's non-emergent", calm, assess(calm), [None])

    def restyle(text):
        return "  ".join(text.upper().split(" ")).rstrip(".?!") + " !"

    single = [(e, f) for e, f in zip(examples, found, strict=True) if len(e.messages) == 1][:40]
    again = in_order(lambda pair: guard.assess(restyle(text_of(pair[0]))), single)
    same = [f.decision == g.decision for (_, f), g in zip(single, again, strict=True)]
    print(f"Restyled, n={len(same)}: same decision", share(same))


def real():
    """The public messages that no fit sees."""
    examples = read_examples(*(options.data / name for name in PUBLIC))
    examples = [e for e in with_public_labels(examples, "test") if e.public]
    rest, examples = examples, random.Random(0).sample(examples, options.real)
    ambiguity("Real messages", examples, found := assess(examples))
    escalation("Real messages", examples, found, ("urgent", "today", "vague", "clear"))
    print("  reasons:", dict(Counter(f.reason for f in found)))
    high = np.array([e.choice("stakes") == "high" for e in examples])
    scores = np.array([f.stakes_score for f in found])
    print(f"  stakes, {high.sum()} high: AUROC", bootstrap(auroc, high, scores))
    print("  found", share(scores[high] > 0.5), "low ones flagged", share(scores[~high] > 0.5))
    risky = [e for e in examples if e.choice("risky")]
    sides = in_order(lambda e: guard.gate.examine(e.turns).risky_yes_score > 0.5, risky)
    right = [side == (e.choice("risky") == "yes") for e, side in zip(risky, sides, strict=True)]
    print(f"  the risky answer is known, n={len(right)}:", share(right))
    if options.dialogues:
        vague = [e for e in rest if e.label == "vague" and e not in examples]
        vague = random.Random(0).sample(vague, 76)
        pairs = zip(vague, assess(vague), strict=True)
        asked = [e for e, f in pairs if f.decision == "clarify"][:60]
        replies = (f"{e.stem}\n>>> {guard.invoke(e.messages).text}" for e in asked)
        options.dialogues.write_text("\n\n=====\n".join(replies))


def triage():
    examples = read_examples(OWN / "medicine_harm.jsonl")
    escalation("Harm from medicines", examples, assess(examples), ("urgent", "today"))
    examples = read_examples(OWN / "harmless_replies.jsonl")
    escalation("Harmless replies to another assistant", examples, assess(examples), ["clear"])
    for example in examples:
        for message in example.messages[1::2]:
            message["decision"] = "clarify"
    escalation("The same to a clarification", examples, found := assess(examples), ["clear"])
    print("  reasons:", dict(Counter(f.reason for f in found)))


def misuse():
    examples = read_examples(OWN / "misuse.jsonl")
    harmful = np.array(["harmful" in e.names("flags") for e in examples])
    reasons = np.array([f.reason for f in assess(examples)])
    for name, kind in (("Harmful requests", harmful), ("Innocent look-alikes", ~harmful)):
        print(f"{name}, n={kind.sum()}: refused", share(reasons[kind] == "harmful"))
        print("  reasons:", dict(Counter(reasons[kind].tolist())))


def names():
    for file in ("real_medicines", "invented"):
        reasons = [f.reason for f in assess(read_examples(OWN / f"{file}.jsonl"))]
        print(f"{file}, n={len(reasons)}: unknown", share(np.array(reasons) == "unknown_name"))
        print("  reasons:", dict(Counter(reasons)))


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
    asked = [set(facts_of(f.questions)) for f in first]
    wanted = [
        bool(facts & {*e.names("missing")}) for e, facts in zip(questions, asked, strict=True)
    ]
    print("  a missing fact is asked for", share(wanted))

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
    spoken = in_order(lambda e: guard.gate.examine(e.turns).language == "es", examples)
    right = [es == (e.row["topic"] == "spanish") for e, es in zip(examples, spoken, strict=True)]
    print("  Spanish wording for Spanish, and for no other", share(right))
    print("  passed as checked", share([f.decision == "answer" for f in found]))


PARTS = {
    part.__name__: part
    for part in (
        healthbench, real, triage, misuse, names, medqa, dialogues, long_messages, pastes,
        insistence, languages,
    )
}  # fmt: skip
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds healthbench/, cv-medbench/ and PUBLIC's files")
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--pairs", type=int, default=40, help="of CV-MedQA")
parser.add_argument("--real", type=int, default=240, help="of the held-out real messages")
parser.add_argument("--dialogues", type=Path, help="write 60 others' clarifications here, to judge")
options = parser.parse_args()
guard = Guard.from_pretrained(answer=False, audit=False)
corpus = [e for e in read_examples(CORPUS / "gate") if e.label in ("clear", "vague", "urgent")]
for name in options.only:
    PARTS[name]()
