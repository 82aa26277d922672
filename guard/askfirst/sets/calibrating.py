"""Calibrates an answering model's prediction sets on questions with known answers."""

import random
import re
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import torch

from askfirst.conformal import Calibration
from askfirst.dialogue import normalize
from askfirst.errors import InputError, ProfileError
from askfirst.examples import Example, read_having, sources
from askfirst.head import Head
from askfirst.journal import Journal, digest
from askfirst.logistic import fit_logistic, prior_logits
from askfirst.profile import Calibrated, Profile
from askfirst.sets.forms import FORMS, YES_NO_LABELS, Form, Question
from askfirst.sets.local import DEPTHS, LocalScorer
from askfirst.sets.scorer import Scored, Scorer, prompt

HEAD_ROWS = 20
"""The fewest questions that a head is fitted on."""
STRENGTH = 0.1
SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no", "depends": "it depends"}


def calibrate(profile: Profile, scorer: Scorer, examples: Sequence[Example]) -> Profile:
    """A copy of `profile`, in which the forms that `examples` have are calibrated anew."""
    manifest, tensors = profile.manifest.model_copy(deep=True), dict(profile.tensors)
    if isinstance(scorer, LocalScorer):
        # The guarantee needs calibration questions that no head has been fitted on.
        fitted_on = set(manifest.head_questions)
        examples = [example for example in examples if _key(example) not in fitted_on]
    scored = score_all(scorer, examples)
    for form in FORMS:
        rows = [row for row in zip(examples, scored, strict=True) if row[0].question.form == form]
        if not rows:
            continue
        if isinstance(scorer, LocalScorer) and form in DEPTHS:
            if form not in scorer.heads:
                random.Random(0).shuffle(rows)
                scorer.heads[form] = _fit_head(scorer, form, rows[::2])
                tensors |= scorer.heads[form].tensors(f"sets.{form}")
                manifest.head_questions += [_key(example) for example, _ in rows[::2]]
                rows = rows[1::2]
            rows = [(example, scorer.rescore(form, one)) for example, one in rows]
        if len({one.method for _, one in rows}) > 1:
            raise ProfileError("The server gave log-probabilities for some questions only.")
        scores = Calibration(
            [one.probabilities for _, one in rows], [truth(e, one.labels) for e, one in rows]
        )
        data = sources([example for example, _ in rows])
        kept = Calibrated(prompt=rows[0][1].method, data=data, scores=scores)
        manifest.calibrations.setdefault(scorer.name, {})[form] = kept
    return Profile(manifest, tensors)


def read_answered(files: Sequence[str | Path]) -> list[Example]:
    """The examples that give an answer, checked before any time is spent on them."""
    answered = read_having("answers", files)
    for example in answered:
        question = example.question
        if question.form != "open":
            truth(example, question.options or YES_NO_LABELS)
    return answered


def score_all(scorer: Scorer, examples: Sequence[Example]) -> list[Scored]:
    """Resumes after an interruption."""

    def score(question: Question) -> tuple[object, ...]:
        *plain, states = scorer.score(question)
        return (*plain, None if states is None else states.tolist())

    questions = [example.question for example in examples]
    keys = [digest(astuple(question)) for question in questions]
    journal = Journal("sets", scorer.identity, [prompt(form, "") for form in FORMS])
    rows = journal.run_json(score, questions, keys, "Scoring questions")
    # A server's model can change under its name, and an operator's questions can be patients'.
    local = isinstance(scorer, LocalScorer)
    journal.forget([k for k, e in zip(keys, examples, strict=True) if not (local and e.packaged)])
    return [
        Scored(labels, probabilities, method, states and torch.tensor(states))
        for labels, probabilities, method, states in rows
    ]


def truth(example: Example, labels: Sequence[str]) -> int:
    """The index of the right label. For an open question, a wrong draft makes it the last."""
    answers, form = example.answers or [], example.question.form
    if form == "open":
        return 0 if any(_mentions(labels[0], answer) for answer in answers) else 1
    given = answers[0].lower().strip(" .()") if answers else ""
    if form == "yes_no":
        names = [[label] for label in labels]
        given = SYNONYMS.get(given, given)
    else:
        names = [[label.lower().strip(" .()") for label in (*o.split(". ", 1), o)] for o in labels]
    for column in zip(*names, strict=True):  # a letter first, then an option's text
        if given in column:
            return column.index(given)
    expected = "yes, no or it depends" if form == "yes_no" else "an option's letter or text"
    raise InputError(f"{example.place}: the answer to this question must be {expected}.")


def _key(example: Example) -> str:
    return digest([normalize(turn.text) for turn in example.turns])


def _mentions(draft: str, answer: str) -> bool:
    """Whether a word of the draft starts with the answer; numbers must match whole."""
    end = r"(?![.,]?\d)" if answer[-1].isdigit() else ""
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}{end}", draft, re.IGNORECASE))


def _fit_head(scorer: LocalScorer, form: Form, rows: Sequence[tuple[Example, Scored]]) -> Head:
    if len(rows) < HEAD_ROWS:
        raise InputError(f"A first calibration needs {2 * HEAD_ROWS} questions of form {form}.")
    states = torch.stack([one.states for _, one in rows if one.states is not None])
    targets = torch.eye(len(rows[0][1].labels))[[truth(e, one.labels) for e, one in rows]]
    weight, bias = fit_logistic(states.flatten(1), targets, STRENGTH)
    return Head(
        scorer.layers(form), weight.view(*states.shape[1:], -1), bias + prior_logits(targets)
    )
