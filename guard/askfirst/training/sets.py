"""Calibrates an answering model's prediction sets on questions with known answers."""

import logging
import random
import re
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import torch

from askfirst.backends.answerer import Answerer
from askfirst.backends.choice import UNNAMED
from askfirst.conversation.question import FORMS, YES_NO_LABELS, Form, Question
from askfirst.data.examples import CORPUS, Example, having, read_examples, sources
from askfirst.data.journal import Journal
from askfirst.decision.conformal import Calibration
from askfirst.digests import digest
from askfirst.errors import InputError, ProfileError
from askfirst.profiles import store
from askfirst.profiles.head import Head
from askfirst.profiles.profile import Calibrated, Profile, is_local
from askfirst.sets.scorer import Scored, Scorer
from askfirst.settings import Settings
from askfirst.training.logistic import fit_logistic, prior_logits

logger = logging.getLogger("askfirst")

HEAD_ROWS = 20
"""The fewest questions that a head is fitted on."""
STRENGTH = 0.1
SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no", "depends": "it depends"}


def recalibrate(
    profile: Profile, answerer: Answerer, examples: Sequence[Example], settings: Settings
) -> Profile:
    profile = calibrate(profile, answerer, examples)
    if answerer.key == UNNAMED:
        logger.warning("The calibration lasts for this guard only: set answer_model to keep it.")
    else:
        store.save(profile, settings, chosen=True)
    return profile


def calibrate_once(
    profile: Profile, answerer: Answerer, forms: Sequence[Form], settings: Settings
) -> Profile:
    """At the local model's first start in a precision, since a guarantee holds for one only."""
    logger.info("Calibrating the sets for this precision, once. Interrupting it loses nothing.")
    others = (kept for key, kept in profile.manifest.calibrations.items() if is_local(key))
    files = {file for other in others for kept in other.values() for file in kept.data}
    if own := files - {path.name for path in (CORPUS / "sets").iterdir()}:
        logger.warning(
            "Your calibration on %s is for another precision. The package's questions stand in "
            "until you run `askfirst calibrate` on yours in this one.",
            ", ".join(sorted(own)),
        )
    examples = [example for example in read_answered() if example.question.form in forms]
    profile = calibrate(profile, answerer, examples)
    try:
        store.save(profile, settings)
    except OSError as error:
        logger.warning("The calibration cannot be saved, and lasts for this guard only: %s", error)
    return profile


def calibrate(profile: Profile, answerer: Answerer, examples: Sequence[Example]) -> Profile:
    """A copy of `profile`, in which the forms that `examples` have are calibrated anew."""
    manifest, tensors = profile.manifest.model_copy(deep=True), dict(profile.tensors)
    scorer = Scorer(answerer, manifest.sets, profile.heads("sets"))
    if answerer.depth:
        # The guarantee needs calibration questions that no head has been fitted on.
        fitted_on = set(manifest.head_questions)
        examples = [example for example in examples if example.digest not in fitted_on]
    scored = score_all(scorer, examples)
    if not answerer.depth:
        _check_beats_chance(answerer.name, examples, scored)
    for form in FORMS:
        rows = [row for row in zip(examples, scored, strict=True) if row[0].question.form == form]
        if not rows:
            continue
        if scorer.layers(form) and form not in scorer.heads:
            random.Random(0).shuffle(rows)
            head = _fit_head(scorer, form, rows[::2])
            scorer = replace(scorer, heads={**scorer.heads, form: head})
            tensors |= head.tensors(f"sets.{form}")
            manifest.head_questions += [example.digest for example, _ in rows[::2]]
            rows = rows[1::2]
        probabilities = [scorer.rescore(form, one).probabilities for _, one in rows]
        truths = [truth(example, one.labels) for example, one in rows]
        manifest.calibrations.setdefault(answerer.key, {})[form] = Calibrated(
            prompt=scorer.method(form),
            data=sources([example for example, _ in rows]),
            scores=Calibration(probabilities, truths),
        )
    return Profile(manifest, tensors)


def _check_beats_chance(name: str, examples: Sequence[Example], scored: Sequence[Scored]) -> None:
    """A model whose replies cannot be read gives every label the same probability."""
    hits, chances = 0.0, np.array([1 / len(one.labels) for one in scored])
    for example, one in zip(examples, scored, strict=True):
        tops = np.isclose(one.probabilities, max(one.probabilities))
        hits += tops[truth(example, one.labels)] / tops.sum()
    # One standard deviation, so that a few questions with a good model can still pass.
    if hits <= chances.sum() + np.sqrt(chances @ (1 - chances)) - 1e-9:
        raise ProfileError(
            f"{name} is right on {hits / len(scored):.0%} of the questions, and chance would give "
            f"{chances.mean():.0%}, so the calibration was not kept. If it thinks before it "
            "replies, turn that off or give it more tokens."
        )


def read_answered(files: Sequence[str | Path] = (), column: str | None = None) -> list[Example]:
    """The examples that give an answer, by default the package's, checked before time is spent."""
    answered = having("answers", read_examples(*files or [CORPUS / "sets"], column=column))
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
    methods = [(scorer.method(form), scorer.layers(form)) for form in FORMS]
    journal = Journal("sets", scorer.answerer.identity, scorer.recipe.model_dump_json(), methods)
    rows = journal.run_json(score, questions, keys, "Scoring questions")
    # A server's model can change under its name, and an operator's questions can be patients'.
    local = scorer.answerer.depth > 0
    journal.forget([k for k, e in zip(keys, examples, strict=True) if e.is_private or not local])
    return [
        Scored(labels, probabilities, states and torch.tensor(states))
        for labels, probabilities, states in rows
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


def _mentions(draft: str, answer: str) -> bool:
    """Whether a word of the draft starts with the answer; numbers must match whole."""
    end = r"(?![.,]?\d)" if answer[-1].isdigit() else ""
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}{end}", draft, re.IGNORECASE))


def _fit_head(scorer: Scorer, form: Form, rows: Sequence[tuple[Example, Scored]]) -> Head:
    if len(rows) < HEAD_ROWS:
        raise InputError(f"A first calibration needs {2 * HEAD_ROWS} questions of form {form}.")
    states = torch.stack([one.states for _, one in rows if one.states is not None])
    targets = torch.eye(len(rows[0][1].labels))[[truth(e, one.labels) for e, one in rows]]
    weight, bias = fit_logistic(states.flatten(1), targets, STRENGTH)
    return Head(
        scorer.layers(form), weight.view(*states.shape[1:], -1), bias + prior_logits(targets)
    )
