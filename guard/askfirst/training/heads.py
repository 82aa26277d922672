"""Fits heads to hidden states: picks the layers, validates on unseen groups, and calibrates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from askfirst.errors import InputError
from askfirst.parallel import progress
from askfirst.profiles.head import Head
from askfirst.profiles.profile import Validation
from askfirst.training.logistic import fit_logistic, prior_logits
from askfirst.training.metrics import auroc, ece

STRENGTH = 0.1
EMPHASIS = (0.5, 1.0)
"""Of each pool. The mean over a turn follows its style, which carries over badly to real chat."""
AU_DOUBT = 0.1
"""Careful readers disagree on what is vague, so the AU score allows for this share of labels."""
NEAR_BEST = 0.01
FOLDS = 5
ODDS = {"au": 1, "urgency": 1, "worse": 1, "risky_yes": 1, "same_day": 1 / 3, "stakes": 3}
"""The prior odds of the heads for which a miss costs more. Others take those of the corpus."""


class Fitted(NamedTuple):
    head: Head
    validation: Validation
    unseen: Tensor
    """Each row's probability, from a fit that did not see its group."""


def fit_heads(
    states: Tensor, truth: Tensor, folds: Tensor, names: Sequence[str], layers: tuple[int, ...]
) -> dict[str, Fitted]:
    """`states` is (rows, every layer, pools, width), and `truth` is (rows, names)."""
    known = ~truth.isnan().all(1)
    chosen = states[:, [layer - 1 for layer in layers]].float()
    unseen = torch.empty_like(truth)
    for number in progress(range(FOLDS), "Validating"):
        held = folds == number
        weight, bias = _fit(chosen[known & ~held], truth[known & ~held])
        unseen[held] = chosen[held].flatten(1) @ weight + bias
    weight, bias = _fit(chosen[known], truth[known])
    fitted = {}
    for index, name in enumerate(names):
        slope, shift = _scaling(name, unseen[:, [index]], truth[:, [index]])
        scaled = (weight[:, index] * slope).view(*chosen.shape[1:], 1)
        head = Head(layers, scaled, bias[[index]] * slope + shift)
        probabilities = (unseen[:, index] * slope + shift).sigmoid()
        fitted[name] = Fitted(head, _validate(truth[:, index], probabilities), probabilities)
    return fitted


def choose_layers(aurocs: dict[int, float], depth: int) -> tuple[int, ...]:
    """The deepest layer that validates about as well as the best, and two shallower ones.

    Written examples are easier than real chat, which goes on gaining from depth after they stop.
    """
    good = max(aurocs.values()) - NEAR_BEST
    best = max((layer for layer, area in aurocs.items() if area >= good), default=len(aurocs))
    step = max(1, depth // 12)
    return tuple(layer for layer in (best - 2 * step, best - step, best) if layer > 0)


def fold(groups: Sequence[str]) -> Tensor:
    order = {name: index for index, name in enumerate(dict.fromkeys(groups))}
    if len(order) < FOLDS:
        raise InputError(f"Validation needs {FOLDS} different groups of examples.")
    return torch.tensor([order[name] % FOLDS for name in groups])


def probe_layers(states: Tensor, truth: Tensor, folds: Tensor) -> dict[int, float]:
    """The AU probe's validation AUROC at every layer."""
    known = ~truth[:, 0].isnan()
    train, held = known & (folds >= 2), known & (folds < 2)
    aurocs = {}
    for index in progress(range(states.shape[1]), "Probing layers"):
        layer = states[:, [index]].float()
        weight, _ = _fit(layer[train], truth[train], steps=25)
        aurocs[index + 1] = round(auroc(truth[held, 0], (layer[held].flatten(1) @ weight)[:, 0]), 4)
    return aurocs


def _scaling(name: str, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Platt's slope and shift."""
    slope, shift = fit_logistic(logits, truth, 1.0, doubt=AU_DOUBT * (name == "au"))
    shift += math.log(ODDS[name]) if name in ODDS else prior_logits(truth)
    # A head that does worse than chance must not pass by being turned upside down.
    return slope.flatten().clamp(min=1e-3), shift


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
