"""Fits the gate's heads: picks the layers, validates on unseen groups, and calibrates."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.engine.placement import place
from askfirst.data.examples import CORPUS, Example, read_examples, read_having, sources
from askfirst.errors import InputError, ProfileError
from askfirst.gate.reader import Reader
from askfirst.parallel import progress
from askfirst.profiles import recipe, store
from askfirst.profiles.head import Head
from askfirst.profiles.profile import CORE_HEADS, Manifest, Profile, Validation
from askfirst.settings import Settings
from askfirst.training.controls import warn_of_giveaways
from askfirst.training.derived import excerpt, splice
from askfirst.training.logistic import fit_logistic, prior_logits
from askfirst.training.metrics import auroc, ece
from askfirst.training.states import HEADS, groups, read_states, targets

logger = logging.getLogger("askfirst")

STRENGTH = 0.1
EMPHASIS = (0.5, 1.0)
"""Of each pool. The mean over a turn follows its style, which carries over badly to real chat."""
AU_DOUBT = 0.1
"""Careful readers disagree on what is vague, so the AU score allows for this share of labels."""
NEAR_BEST = 0.01
FOLDS = 5
FEWEST = 10
"""Examples of each class that a head needs."""
LEAST_AUROC = 0.7
EQUAL_CLASSES = ("au", "urgency")
"""Heads whose probabilities ignore how rare a class is in the corpus, since a miss costs more."""


def read_labelled(files: Sequence[str | Path]) -> list[Example]:
    if not files:
        return []
    examples = read_having("label", files)
    for example in examples:
        targets(example)  # checks every column, before any time is spent
    warn_of_giveaways(examples)
    return examples


def fit_once(model: LocalModel, settings: Settings) -> Profile:
    """At a model's first start."""
    folder = store.own_folder(settings, model.revision)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if profile := store.find(settings, model.revision, updating=True):
            return profile  # another process has just fitted it
        logger.info("Fitting the gate to this model, once. Interrupting it loses nothing.")
        profile = fit_profile(model)
        store.save(profile, settings)
    return profile


def refit(settings: Settings, own: Sequence[Example], alone: bool, deepest: int | None) -> Profile:
    """Fit the gate again and save it. The calibrations, and any head not fitted, carry over."""
    placement = place(settings)
    checkpoint = Checkpoint.find(placement.model)
    revision = checkpoint.revision()
    try:
        base = store.find(settings, revision, updating=True)
    except ProfileError:
        base = store.shipped(revision)  # fitting again is the cure for a damaged one
    if base and base.manifest.revision != revision:
        raise ProfileError(
            f"{settings.profile} holds the profile of {base.manifest.model}: name another folder."
        )
    if base:
        placement = placement.as_fitted(base.manifest.precision, settings)
    model = LocalModel(checkpoint, placement, settings.cache_mb)
    is_current = base and base.manifest.prompt == model.frame(base.manifest.gate.prompt).digest
    if alone and not is_current:
        base = fit_profile(model, base=base, deepest=deepest)
    profile = fit_profile(model, own, alone=alone, base=base, deepest=deepest)
    store.save(profile, settings)
    return profile


def fit_profile(
    model: LocalModel,
    own: Sequence[Example] = (),
    *,
    alone: bool = False,
    base: Profile | None = None,
    deepest: int | None = None,
) -> Profile:
    """Fit on the corpus and `own`, or on `own` alone. What is not fitted comes from `base`."""
    # Heads that carry over must go on reading what they were fitted on.
    reader = Reader(model, base.manifest.gate if base and alone else recipe.GATE)
    corpus = [] if alone else read_examples(CORPUS / "gate")
    corpus += splice(corpus) + excerpt(corpus)
    examples = [*corpus, *own]
    truth = torch.tensor([targets(example) for example in examples])
    enough = ((truth == 1).sum(0) >= FEWEST) & ((truth == 0).sum(0) >= FEWEST)
    names = [name for name, ok in zip(HEADS, enough, strict=True) if ok]
    for name in CORE_HEADS:
        if name not in names and (name == "au" or base is None):
            raise InputError(f"The {name} head needs {FEWEST} examples of each class.")
    truth = truth[:, enough]
    folds = _folds([*groups(corpus), *groups(own)])
    states = read_states(reader, examples, min(deepest or model.depth, model.depth))

    layer_aurocs = _probe_layers(states, truth[:, :1], folds)
    layers = choose_layers(layer_aurocs, model.depth)
    chosen = states[:, [layer - 1 for layer in layers]].float()
    weight, bias, unseen = _fit_calibrated(chosen, truth, folds, names)
    validation = {name: _validate(truth[:, i], unseen[:, i]) for i, name in enumerate(names)}
    for name in ("au", "urgency"):
        if name in validation and not validation[name].auroc >= LEAST_AUROC:
            raise ProfileError(
                f"The {name} head validates at AUROC {validation[name].auroc:.3f}, under "
                f"{LEAST_AUROC}, so the fit was not saved."
            )

    tensors = dict(base.tensors) if base else {}
    for i, name in enumerate(names):
        head = Head(layers, weight[:, i].view(*chosen.shape[1:], 1), bias[i : i + 1])
        tensors |= head.tensors(f"gate.{name}")
    manifest = Manifest(
        model=model.name,
        revision=model.revision,
        precision=model.precision,
        gate=reader.recipe,
        sets=base.manifest.sets if base else recipe.SETS,
        prompt=reader.frame.digest,
        data=sources(examples),
        layer_aurocs=layer_aurocs,
        validation=(base.manifest.validation if base else {}) | validation,
        validation_au_scores=[round(p, 3) for p in unseen[:: len(unseen) // 1000 + 1, 0].tolist()],
        calibrations=base.manifest.calibrations if base else {},
        head_questions=base.manifest.head_questions if base else [],
    )
    return Profile(manifest, tensors)


def choose_layers(aurocs: dict[int, float], depth: int) -> tuple[int, ...]:
    """The deepest layer that validates about as well as the best, and two shallower ones.

    Written examples are easier than real chat, which goes on gaining from depth after they stop.
    """
    good = max(aurocs.values()) - NEAR_BEST
    best = max((layer for layer, area in aurocs.items() if area >= good), default=len(aurocs))
    step = max(1, depth // 12)
    return tuple(layer for layer in (best - 2 * step, best - step, best) if layer > 0)


def _folds(names: Sequence[str]) -> Tensor:
    order = {name: index for index, name in enumerate(dict.fromkeys(names))}
    if len(order) < FOLDS:
        raise InputError(f"Validation needs {FOLDS} different groups of examples.")
    return torch.tensor([order[name] % FOLDS for name in names])


def _probe_layers(states: Tensor, truth: Tensor, folds: Tensor) -> dict[int, float]:
    """The AU probe's validation AUROC at every layer."""
    known = ~truth[:, 0].isnan()
    train, held = known & (folds >= 2), known & (folds < 2)
    aurocs = {}
    for index in progress(range(states.shape[1]), "Probing layers"):
        layer = states[:, [index]].float()
        weight, _ = _fit(layer[train], truth[train], steps=25)
        aurocs[index + 1] = round(auroc(truth[held, 0], (layer[held].flatten(1) @ weight)[:, 0]), 4)
    return aurocs


def _fit_calibrated(
    states: Tensor, truth: Tensor, folds: Tensor, names: Sequence[str]
) -> tuple[Tensor, Tensor, Tensor]:
    """Weights and biases with Platt scaling folded in, and each row's held-out probabilities."""
    unseen = torch.empty_like(truth)
    for fold in progress(range(FOLDS), "Validating"):
        held = folds == fold
        weight, bias = _fit(states[~held], truth[~held])
        unseen[held] = states[held].flatten(1) @ weight + bias
    scalings = [
        fit_logistic(unseen[:, [i]], truth[:, [i]], 1.0, doubt=AU_DOUBT * (name == "au"))
        for i, name in enumerate(names)
    ]
    slope, shift = (
        torch.cat([part.flatten() for part in parts]) for parts in zip(*scalings, strict=True)
    )
    shift += prior_logits(truth) * torch.tensor([name not in EQUAL_CLASSES for name in names])
    # A head that does worse than chance must not pass by being turned upside down.
    slope = slope.clamp(min=1e-3)
    weight, bias = _fit(states, truth)
    return weight * slope, bias * slope + shift, (unseen * slope + shift).sigmoid()


def _fit(states: Tensor, truth: Tensor, steps: int = 50) -> tuple[Tensor, Tensor]:
    """`states` is (rows, layers, pools, width)."""
    emphasis = torch.tensor(EMPHASIS)[:, None].expand(states.shape[1:]).flatten()
    return fit_logistic(states.flatten(1), truth, STRENGTH, steps=steps, emphasis=emphasis)


def _validate(truth: Tensor, probabilities: Tensor) -> Validation:
    known = ~truth.isnan()
    truth, probabilities = truth[known], probabilities[known]
    return Validation(
        auroc=round(auroc(truth, probabilities), 4),
        ece=round(ece(truth, probabilities), 4),
        rows=len(truth),
        positives=int(truth.sum()),
    )
