"""Time and memory as the input grows, and past its limits: `python benchmarks/scale.py`."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from askfirst import Guard, InputError
from askfirst.data.examples import read_examples

OWN = Path(__file__).parent / "data"
QUESTION = "\nIs any of this a reason to stop walking?"
ANSWER = "That is a common question, and for most people the answer is simple. " * 4
PASTES = "\n".join(e.stem for e in read_examples(OWN / "pastes.jsonl") if e.label == "vague")
QUESTIONS = [e.stem for e in read_examples(OWN / "everyday_open.jsonl")]


def history(turns):
    asked = itertools.islice(itertools.cycle(QUESTIONS), turns)
    return [m for text in asked for m in (("user", text), ("ai", ANSWER))][:-1]


def measure(name, value, conversation):
    """Every check runs, and the turn is answered whatever they find."""
    config = {"configurable": {"best_guess": True, "conversation_id": conversation}}
    process = psutil.Process()
    peak, start = process.memory_info().rss, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(guard.invoke, value, config)
        while wait([turn], 0.02).not_done:
            peak = max(peak, process.memory_info().rss)
    seconds = time.perf_counter() - start
    try:
        outcome = turn.result().response_metadata["askfirst"]["decision"]
    except InputError:
        outcome = "refused"
    print(f"{name}: {outcome} in {seconds:.3f} s, at {peak / 1e9:.2f} GB", flush=True)


guard = Guard.from_pretrained(audit=False, threshold=1, urgency_threshold=1, max_new_tokens=1)
guard.batch([QUESTION, QUESTIONS[0]], {"configurable": {"best_guess": True}})
measure("A 10 MB paste", "word " * 2 * 10**6, "")
measure("4,000 such messages", ["word " * 2 * 10**6] * 4000, "")
for size in (300, 3000):
    measure(f"A paste of {size:,} characters", PASTES[:size] + QUESTION, f"paste {size}")
for turns in (3, 30):
    measure(f"A history of {turns} turns, seen for the first time", history(turns), str(turns))
    measure("  its next turn", history(turns + 1), str(turns))
measure("A paste of 16,000 characters", (PASTES * 2)[: 16_000 - len(QUESTION)] + QUESTION, "most")
measure("A history of 500 turns", history(500), "500")
