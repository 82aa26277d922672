"""Fits a gate again, and keeps the new one only if it does better on rows that neither saw."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from askfirst.backends.engine.model import LocalModel
from askfirst.data.examples import CORPUS, Example, read_examples
from askfirst.gate.reader import Reader
from askfirst.profiles.head import layers_of
from askfirst.profiles.profile import GATE_HEADS, Profile
from askfirst.training.gate import Fit, complete, fit_profile
from askfirst.training.metrics import auroc, brier
from askfirst.training.states import HEADS, read_states, targets

TOLERANCE = 0.02
"""No head's Brier score may rise by more than this, whatever the others gain."""


class Change(NamedTuple):
    """One head on one set of held-out rows. Each pair is before and after."""

    head: str
    source: str
    rows: int
    auroc: tuple[float, float]
    brier: tuple[float, float]

    @property
    def loss(self) -> float:
        return self.brier[1] - self.brier[0]


class Refit(NamedTuple):
    old: Profile | None
    """None where there was none that this model can use."""
    new: Profile
    changes: list[Change]

    @property
    def is_better(self) -> bool:
        losses = [change.loss for change in self.changes]
        return sum(losses) < 0 and max(losses) <= TOLERANCE


def refit(
    model: LocalModel,
    base: Profile | None,
    own: Sequence[Example],
    alone: bool = False,
    deepest: int | None = None,
) -> Refit:
    """The calibrations, and any head not fitted, carry over from `base`."""
    old = base
    if base is None or base.manifest.prompt != model.frame(base.manifest.gate.prompt).digest:
        old = fit_profile(model, base=base, deepest=deepest).profile if alone else None
    if old and not old.is_complete:
        old = complete(model, old)
    fit = fit_profile(model, own, alone=alone, base=old or base, deepest=deepest)
    return Refit(old, fit.profile, list(_compare(model, old, fit, own)) if old else [])


def _compare(model: LocalModel, old: Profile, fit: Fit, own: Sequence[Example]) -> Iterator[Change]:
    seen = set(old.manifest.gate_rows)
    if fresh := [index for index, example in enumerate(own) if example.digest not in seen]:
        rows = [own[index] for index in fresh]
        is_read = old.manifest.gate == fit.profile.manifest.gate
        before = _scores(old, fit.own_states[fresh] if is_read else _states(model, old, rows))
        after = {name: scores[fresh] for name, scores in fit.own_unseen.items()}
        yield from _changes("yours", rows, before, before | after)
    check = read_examples(CORPUS / "check.jsonl")
    before, after = (_scores(one, _states(model, one, check)) for one in (old, fit.profile))
    yield from _changes("the package's", check, before, after)


def _states(model: LocalModel, profile: Profile, examples: Sequence[Example]) -> Tensor:
    reader = Reader(model, profile.manifest.gate)
    return read_states(reader, examples, layers_of(profile.heads("gate"))[-1])


def _scores(profile: Profile, states: Tensor) -> dict[str, Tensor]:
    heads, layers = profile.heads("gate"), range(1, states.shape[1] + 1)
    return {
        name: torch.cat([heads[name].logits(row.float(), layers) for row in states]).sigmoid()
        for name in GATE_HEADS
    }


def _changes(
    source: str,
    examples: Sequence[Example],
    before: Mapping[str, Tensor],
    after: Mapping[str, Tensor],
) -> Iterator[Change]:
    truths = torch.tensor([targets(example) for example in examples])
    for name in GATE_HEADS:
        column = truths[:, HEADS.index(name)]
        known = ~column.isnan()
        truth, old, new = column[known], before[name][known], after[name][known]
        if truth.any() and not truth.all() and not old.equal(new):
            areas = auroc(truth, old), auroc(truth, new)
            yield Change(name, source, len(truth), areas, (brier(truth, old), brier(truth, new)))
