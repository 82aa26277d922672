"""Simulated turns, decided by the real rule, and processes that write them to a log."""

import multiprocessing
import random
import time
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

from askfirst.decision.conformal import Calibration, prediction_set
from askfirst.decision.evidence import Evidence
from askfirst.decision.rule import PASSES, Policy, decide
from askfirst_db import AuditLog, Turn
from askfirst_db.entries import NONE_OF_THESE

START = datetime(2026, 3, 1, tzinfo=UTC)
POLICY = Policy(
    threshold=0.5, urgency_threshold=0.5, max_rounds=2, max_set_size=1, redirect_small_talk=True
)
LABELS = {
    "yes_no": ["yes", "no", "it depends"],
    "options": ["A. Liver", "B. Pancreas", "C. Spleen"],
    "open": ["type 2 diabetes", NONE_OF_THESE, "high blood pressure"],
}
QUESTIONS = {
    "yes_no": "I'm 34 and healthy, with a headache since this morning. Can I take ibuprofen?",
    "options": "Which organ makes insulin? A. Liver B. Pancreas C. Spleen",
    "open": "My father was started on metformin last week. What does it treat?",
    "ambiguous": "I have a rash and it will not go away. What should I put on it?",
    "red_flags": "My chest feels tight and the pain is spreading to my left arm.",
    "small_talk": "Thanks, that helps!",
}
REPLY = "A simulated reply, about as long as a short answer from the model. " * 4


def _probabilities(rng):
    weights = [rng.expovariate(1) ** 3 for _ in range(3)]
    return [weight / sum(weights) for weight in weights]


_rng = random.Random(0)
_rows = [_probabilities(_rng) for _ in range(200)]
CALIBRATION = Calibration(_rows, [_rng.choices(range(3), row)[0] for row in _rows])
VALIDATION = [_rng.betavariate(0.6, 0.9) for _ in range(400)]
_cutoffs = {}


def make_turn(number, *, threshold=0.5, alpha=0.1, au_score=None, **changes):
    """The same number gives the same scores, whatever the settings."""
    rng = random.Random(number)
    drawn = rng.betavariate(0.6, 0.9)
    au_score = drawn if au_score is None else au_score
    evidence = Evidence(
        au_score,
        urgency_score=rng.random() ** 20,
        small_talk_score=rng.random() ** 12,
        override=rng.random() < 0.03,
    )
    policy = replace(POLICY, threshold=threshold)
    form, probabilities = rng.choice(list(LABELS)), _probabilities(rng)
    decision, fields = decide(evidence, policy), {}
    if decision == PASSES:
        if alpha not in _cutoffs:
            _cutoffs[alpha] = CALIBRATION.cutoff(alpha, "lac")
        chosen = prediction_set(LABELS[form], probabilities, _cutoffs[alpha], "lac")
        decision = decide(evidence, policy, chosen)
        fields = {"form": form, "labels": LABELS[form], "probabilities": probabilities}
        fields |= {"prediction_set": chosen, "alpha": alpha, "cutoff": _cutoffs[alpha]}
        fields |= {"conformal_score": "lac"}
    text = changes.get("text", QUESTIONS.get(decision.reason, QUESTIONS[form]))
    turn = Turn(
        turn_id=f"t{number}",
        conversation=f"c{number // 3}",
        time=START + timedelta(hours=number),
        text=text,
        messages=[{"role": "user", "content": text}],
        decision=decision.kind,
        reason=decision.reason,
        au_score=au_score,
        urgency_score=evidence.urgency_score,
        threshold=threshold,
        evidence=evidence.scores,
        policy=asdict(policy),
        missing=["location", "duration"] if decision.kind == "clarify" else [],
        override=evidence.override,
        model="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        answer_model="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        profile="5f1c0a9e27b4",
        **fields,
    )
    return replace(turn, **changes)


def timings(number):
    first_word = random.Random(-number).lognormvariate(-0.5, 0.7)
    return {"gate": first_word / 2, "first_word": first_word, "total": first_word * 6}


def describe(log):
    log.describe_profile("5f1c0a9e27b4", VALIDATION, dict.fromkeys(LABELS, asdict(CALIBRATION)))


def fill(log, count, **settings):
    describe(log)
    turns = [make_turn(number, **settings) for number in range(count)]
    for number, turn in enumerate(turns):
        log.record(turn)
        log.finish(turn.turn_id, "done", REPLY, timings(number))
    return turns


def _write(target, numbers, ready, shown=None):
    ready.wait()
    with AuditLog(target) as log:
        for number in numbers:
            log.record(make_turn(number))
            if shown:
                shown.send(f"t{number}")
            log.finish(f"t{number}", "done", REPLY, timings(number))


def _processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["askfirst_db.log", "alembic.command", "psycopg"])
    return context


def write_at_once(target, processes, turns):
    """Open the log from every process at the same moment, and write. Returns the exit codes."""
    context = _processes()
    ready = context.Barrier(processes)
    writers = [
        context.Process(target=_write, args=(target, range(first, turns, processes), ready))
        for first in range(processes)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    return [writer.exitcode for writer in writers]


def write_and_kill(target, kills):
    """SIGKILL writers at random moments. Returns the turns whose `record` had returned."""
    context, rng, seen = _processes(), random.Random(0), set()
    for kill in range(kills):
        screen, shown = context.Pipe(duplex=False)
        ready = context.Barrier(2)
        numbers = range(kill * 10_000, (kill + 1) * 10_000)
        writer = context.Process(target=_write, args=(target, numbers, ready, shown))
        writer.start()
        shown.close()
        ready.wait()
        # Every other one may die while it opens, creates or recovers the log.
        if kill % 2:
            screen.poll(60)
        time.sleep(rng.uniform(0, 0.06))
        writer.kill()
        writer.join()
        assert writer.exitcode == -9
        try:
            while True:
                seen.add(screen.recv())
        except EOFError:
            screen.close()
    return seen
