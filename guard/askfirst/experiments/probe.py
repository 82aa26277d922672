"""The first paper's AU probe: logistic regression on one layer, chosen on the training set."""

from dataclasses import dataclass

import numpy as np
import torch

from askfirst.backends.engine.runner import WORKER
from askfirst.experiments.samples import FEWEST_GROUPS, Sample
from askfirst.parallel import progress
from askfirst.training.logistic import fit_logistic
from askfirst.training.metrics import Array, auroc, brier

FOLDS = FEWEST_GROUPS
STRENGTH = 0.3


@dataclass(frozen=True)
class Probe:
    """States are (examples, layers, features) throughout, and layers count from 1."""

    name: str
    states: Array
    vague: Array
    unseen: Array
    """(layers, examples): each training example's score from a fit that left its group out."""

    @classmethod
    def train(cls, sample: Sample, states: Array) -> "Probe":
        vague, folds = sample.vague, _folds(sample)
        unseen = np.empty((states.shape[1], len(states)))
        for index in progress(range(len(unseen)), "Probing layers"):
            features = states[:, index]
            for held in (folds == fold for fold in range(FOLDS)):
                unseen[index, held] = predict(features[~held], vague[~held], features[held])
        return cls(sample.name, states, vague, unseen)

    def __str__(self) -> str:
        return f"layer {self.layer}, fitted on {len(self.vague)} questions of {self.name}"

    @property
    def validation(self) -> list[float]:
        return [auroc(self.vague, scores) for scores in self.unseen]

    @property
    def layer(self) -> int:
        """On easy sets many layers tie in AUROC, and the Brier score parts them."""
        merits = [(round(auroc(self.vague, s), 3), -brier(self.vague, s)) for s in self.unseen]
        return merits.index(max(merits)) + 1

    def score(self, states: Array, layer: int | None = None) -> Array:
        index = (layer or self.layer) - 1
        return predict(self.states[:, index], self.vague, states[:, index])


def predict(train: Array, vague: Array, test: Array) -> Array:
    def fit_and_score() -> Array:
        features, targets, unseen = (torch.tensor(a).float() for a in (train, vague, test))
        weight, bias = fit_logistic(features, targets[:, None], STRENGTH)
        return (unseen @ weight + bias)[:, 0].double().sigmoid().numpy()

    return WORKER.submit(fit_and_score).result()


def _folds(sample: Sample) -> Array:
    """Groups are dealt out by their labels, so that a rare class reaches every fold."""
    labels = [sorted({str(example.label) for example in group}) for group in sample.groups]
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return np.argsort(order)[sample.owners] % FOLDS
