"""Fits the gate: on the corpus, on a user's rows, or only the heads that a profile lacks."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock
from torch import Tensor

from askfirst.backends.engine.model import LocalModel
from askfirst.data.examples import CORPUS, Example, having, read_examples, sources
from askfirst.data.public import with_public_labels
from askfirst.errors import InputError, ProfileError
from askfirst.gate.reader import Reader
from askfirst.profiles import recipe, store
from askfirst.profiles.head import layers_of
from askfirst.profiles.profile import GATE_HEADS, Manifest, Profile
from askfirst.settings import Settings
from askfirst.training.controls import warn_of_giveaways
from askfirst.training.derived import excerpt, splice
from askfirst.training.heads import Fitted, choose_layers, fit_heads, fold, probe_layers
from askfirst.training.states import HEADS, TRIAGE_WRITERS, groups, read_states, targets

logger = logging.getLogger("askfirst")

FEWEST = 10
"""Examples of each class that a head needs."""
LEAST_AUROC = 0.7
ONE_IN = 10
"""A profile's missing heads are fitted on the triage rows, and on one in this many others."""


class Fit(NamedTuple):
    profile: Profile
    own_states: Tensor
    """(the user's rows, layers, pools, width)"""
    own_unseen: dict[str, Tensor]
    """By head, the probabilities of the user's rows from fits that did not see them."""


def read_labelled(files: Sequence[str | Path], column: str | None = None) -> list[Example]:
    if not files:
        return []
    examples = having(
        "label", list(with_public_labels(read_examples(*files, column=column), "fit"))
    )
    for example in examples:
        targets(example)  # checks every column, before any time is spent
    warn_of_giveaways(examples)
    return examples


def fit_once(model: LocalModel, settings: Settings) -> Profile:
    """At a model's first start, or the first with a profile that lacks some heads."""
    folder = store.own_folder(settings, model.revision)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        profile = store.find(settings, model.revision, updating=True)
        if profile and profile.is_complete:
            return profile  # another process has just fitted it
        logger.info("Fitting the gate to this model, once. Interrupting it loses nothing.")
        profile = complete(model, profile) if profile else fit_profile(model).profile
        store.save(profile, settings)
    return profile


def fit_profile(
    model: LocalModel,
    own: Sequence[Example] = (),
    *,
    alone: bool = False,
    base: Profile | None = None,
    deepest: int | None = None,
) -> Fit:
    """Fit on the corpus and `own`, or on `own` alone. What is not fitted comes from `base`."""
    # Heads that carry over must go on reading what they were fitted on.
    reader = Reader(model, base.manifest.gate if base and alone else recipe.GATE)
    corpus = [] if alone else read_examples(CORPUS / "gate")
    corpus += splice(corpus) + excerpt(corpus)
    examples = [*corpus, *own]
    truth = _learnable(examples, HEADS)
    for name in ("au",) if base else GATE_HEADS:
        if name not in truth:
            raise InputError(f"The {name} head needs {FEWEST} examples of each class.")
    folds = fold([*groups(corpus), *groups(own)])
    depth = layers_of(base.heads("gate"))[-1] if base else 0
    limit = min(deepest or depth or model.depth, model.depth)
    states = read_states(reader, examples, max(depth, limit))

    layer_aurocs = probe_layers(states[:, :limit], truth["au"][:, None], folds)
    fitted = _fit(states, truth, folds, choose_layers(layer_aurocs, model.depth))
    for name in ("au", "urgency"):
        if name in fitted and not (area := fitted[name].validation.auroc) >= LEAST_AUROC:
            raise ProfileError(
                f"The {name} head validates at AUROC {area:.3f}, under {LEAST_AUROC}, so the fit "
                "was not saved."
            )

    au_scores = fitted["au"].unseen[:: len(examples) // 1000 + 1].tolist()
    manifest = Manifest(
        model=model.name,
        revision=model.revision,
        precision=model.precision,
        gate=reader.recipe,
        sets=base.manifest.sets if base else recipe.SETS,
        prompt=reader.frame.digest,
        data=sources(examples),
        layer_aurocs=layer_aurocs,
        validation=base.manifest.validation if base else {},
        validation_au_scores=[round(score, 3) for score in au_scores],
        calibrations=base.manifest.calibrations if base else {},
        head_questions=base.manifest.head_questions if base else [],
        gate_rows=[example.digest for example in own],
    )
    profile = _with_heads(Profile(manifest, base.tensors if base else {}), fitted)
    unseen = {name: one.unseen[len(corpus) :] for name, one in fitted.items()}
    return Fit(profile, states[len(corpus) :], unseen)


def complete(model: LocalModel, profile: Profile) -> Profile:
    """Add the heads that `profile` lacks, on its own layers. Those that it has stay as they are."""
    corpus = read_examples(CORPUS / "gate")
    examples = [
        example
        for index, example in enumerate(corpus)
        if example.row["writer"] in TRIAGE_WRITERS or index % ONE_IN == 0
    ]
    heads = profile.heads("gate")
    truth = _learnable(examples, [name for name in HEADS if name not in heads])
    layers = heads["au"].layers
    states = read_states(Reader(model, profile.manifest.gate), examples, layers[-1])
    folds = fold(groups(examples))
    return _with_heads(profile, _fit(states, truth, folds, layers))


def _learnable(examples: Sequence[Example], names: Sequence[str]) -> dict[str, Tensor]:
    """The targets of those heads that have enough examples of each class."""
    columns = torch.tensor([targets(example) for example in examples]).T
    truth = dict(zip(HEADS, columns, strict=True))
    if sum(example.label == "today" for example in examples) < FEWEST:
        del truth["same_day"]  # it would learn emergencies alone
    return {
        name: column
        for name, column in truth.items()
        if name in names and min((column == 1).sum(), (column == 0).sum()) >= _fewest(name)
    }


def _fewest(name: str) -> int:
    """A concern is easy to learn, and a wrong one costs only an odd question."""
    return FEWEST // 2 if name.startswith("concern.") else FEWEST


def _fit(
    states: Tensor, truth: dict[str, Tensor], folds: Tensor, layers: tuple[int, ...]
) -> dict[str, Fitted]:
    """Concerns are many, and one layer shows them."""
    concerns = [name for name in truth if name.startswith("concern.")]
    others = [name for name in truth if name not in concerns]
    fitted: dict[str, Fitted] = {}
    for names, read in ((others, layers), (concerns, layers[-1:])):
        if names:
            columns = torch.stack([truth[name] for name in names], 1)
            fitted |= fit_heads(states, columns, folds, names, read)
    return fitted


def _with_heads(profile: Profile, fitted: dict[str, Fitted]) -> Profile:
    tensors, validation = dict(profile.tensors), dict(profile.manifest.validation)
    for name, one in fitted.items():
        tensors |= one.head.tensors(f"gate.{name}")
        validation[name] = one.validation
    return Profile(profile.manifest, tensors).with_manifest(validation=validation)
