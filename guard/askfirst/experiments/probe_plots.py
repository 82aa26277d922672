"""The first paper's figures 4, 5, 6 and 11."""

from collections.abc import Sequence

import numpy as np
from sklearn.decomposition import PCA

from askfirst.experiments.probe import Probe, predict
from askfirst.experiments.results import Panel, Plot, Series
from askfirst.experiments.run import Run
from askfirst.experiments.samples import Sample
from askfirst.parallel import progress
from askfirst.training.metrics import Array, auroc

SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1)
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
MOST_POINTS = 600


def probe_plots(
    probe: Probe, train: Sample, tests: Sequence[Sample], states: Sequence[Array], run: Run
) -> list[Plot]:
    layers, chosen = list(range(1, probe.states.shape[1] + 1)), probe.layer - 1
    shown = sorted({1, probe.layer, (len(layers) + 1) // 2, len(layers)})
    clouds = [_cloud(states[0], tests[0].vague, layer) for layer in shown]

    tested = np.concatenate(states)
    scores = [probe.score(tested, layer) for layer in progress(layers, "Testing layers")]
    by_layer = _curves(layers, scores, tests) | {"validation": (layers, probe.validation)}

    ranks = np.array(run.shuffled(range(len(train.groups))))[train.owners]
    counts = sorted({round(share * len(train.groups)) for share in SHARES})
    subsets = [ranks < count for count in counts if len(set(probe.vague[ranks < count])) == 2]
    scores = [predict(probe.states[s, chosen], probe.vague[s], tested[:, chosen]) for s in subsets]
    by_size = _curves([int(subset.sum()) for subset in subsets], scores, tests)

    right = [float(np.mean((probe.unseen[chosen] > tau) == probe.vague)) for tau in THRESHOLDS]
    return [
        Plot(f"Figure 4: PCA of {tests[0].name}", "points", "component 1", "component 2", clouds),
        _lines("Figure 5: the probe by layer", "layer", "AUROC", by_layer),
        _lines("Figure 6: the probe by training size", "training questions", "AUROC", by_size),
        _lines("Figure 11: threshold", "τ", "accuracy", {"validation": (THRESHOLDS, right)}),
    ]


def _cloud(states: Array, vague: Array, layer: int) -> Panel:
    features, vague = states[:MOST_POINTS, layer - 1].astype(float), vague[:MOST_POINTS]
    points = PCA(2, random_state=0).fit_transform(features)
    sides = {"clear": points[~vague], "vague": points[vague]}
    series = {name: (side[:, 0].tolist(), side[:, 1].tolist()) for name, side in sides.items()}
    return Panel(f"layer {layer}", series)


def _curves(x: list[int], scores: Sequence[Array], tests: Sequence[Sample]) -> dict[str, Series]:
    """Each test set's AUROC at each `x`, from the scores of all the sets end to end."""
    curves: dict[str, Series] = {}
    end = 0
    for test in tests:
        own = slice(end, end := end + len(vague := test.vague))
        curves[test.name] = x, [auroc(vague, values[own]) for values in scores]
    return curves


def _lines(title: str, x: str, y: str, series: dict[str, Series]) -> Plot:
    return Plot(title, "lines", x, y, [Panel("", series)])
