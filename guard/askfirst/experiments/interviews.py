"""Real dialogues on MediQ's cases: the gate asks, and a simulated patient replies."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from askfirst.conversation.bank import facts_of
from askfirst.conversation.question import read_question
from askfirst.conversation.turns import Turn, read_turns
from askfirst.conversation.wording import Wording
from askfirst.data.examples import Example, read_examples
from askfirst.decision.rule import Policy, decide
from askfirst.errors import InputError
from askfirst.experiments.clarify import answered_right, gained
from askfirst.experiments.patient import CUES, Patient
from askfirst.experiments.respondents import Respondent
from askfirst.experiments.results import Cell, Table
from askfirst.experiments.run import Run
from askfirst.experiments.samples import right_option
from askfirst.experiments.subject import Subject
from askfirst.gate.gate import Gate
from askfirst.training.metrics import bootstrap, share


def read_cases(source: str, run: Run) -> list[Example]:
    cases = [example for example in read_examples(source) if example.row.get("facts")]
    if not cases:
        raise InputError(f"{source} has no row with facts, as MediQ's cases have.")
    cases = run.shuffled(cases)[: run.limit]
    for case in cases:
        Patient(case)  # checks the row, before any time is spent
    return cases


def interview(
    patient: Patient, gate: Gate, policy: Policy, wording: Wording
) -> tuple[Sequence[Turn], int]:
    """The turns that the guard would answer from, and how many times it asked."""
    messages, asked = list(patient.opening.messages), 0
    while True:  # the rule never loops
        evidence = gate.examine(read_turns(messages, wording))
        decision, reason = decide(evidence, policy)
        if decision == "escalate":  # exam cases are often emergencies
            said = wording.emergency if reason == "red_flags" else wording.same_day
            reply = wording.go_on_request
        elif decision == "clarify":
            questions = evidence.questions_for(reason)
            said, reply = wording.clarification(questions), patient.reply(facts_of(questions))
            asked += 1
        else:
            return evidence.thread, asked
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": reply}]


def compare_interviews(
    subject: Subject, gate: Gate, respondent: Respondent, sets: dict[str, list[Example]]
) -> Table:
    run, policy = subject.run, Policy.of(subject.settings)

    def talk(case: Example) -> dict[str, Any]:
        patient = Patient(case)
        thread, asked = interview(patient, gate, policy, subject.wording)
        question = read_question(thread) if asked else patient.opening.question
        lost = len(question.options) != len(case.question.options)
        best = None if lost or not asked else int(np.argmax(respondent.weigh(question)))
        return {"asked": asked, "lost": lost, "best": best}

    job = "interview", subject.identity, subject.profile, respondent.identity, asdict(policy), CUES
    rows: list[dict[str, Cell]] = []
    lost = 0
    for name, cases in sets.items():
        never = answered_right(respondent, [Patient(case).opening for case in cases], run)
        facts = [case.row["facts"] for case in cases]
        talks = run.each(f"Interviews on {name}", (job, facts), talk, cases)
        asked = np.array([one["asked"] for one in talks])
        right = [one["best"] == right_option(case) for one, case in zip(talks, cases, strict=True)]
        lost += sum(one["lost"] for one in talks)
        conditions = {
            "Never ask": (never, 0 * asked),
            "The guard asks": (np.where(asked > 0, right, never), asked),
            "Know everything": (answered_right(respondent, cases, run), 0 * asked),
        }
        for method, (after, turns) in conditions.items():
            label: dict[str, Cell] = {"Set": name, "Method": method, "Cases": len(cases)}
            mean = bootstrap(np.mean, turns, seed=run.seed)
            rows.append(
                label | gained(after, never, run) | {"Asked": share(turns > 0), "Turns": mean}
            )
    note = (
        "Accuracy is that of the best guess, and turns are the clarifications in a case. "
        f"In {lost} cases the guard lost the question or its options, and those count as wrong."
    )
    return Table("dialogues", "Dialogues with a simulated patient", rows, note)
