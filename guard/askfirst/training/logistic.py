"""Regularised logistic regression for many heads at once, on the same features."""

import torch
from torch import Tensor, nn


def fit_logistic(
    features: Tensor,
    targets: Tensor,
    strength: float,
    *,
    steps: int = 50,
    doubt: float = 0,
    emphasis: Tensor | float = 1,
) -> tuple[Tensor, Tensor]:
    """Weights (features, heads) and biases for raw `features` (rows, features).

    `targets` (rows, heads) is NaN where a row says nothing about a head. Classes weigh equally.
    `doubt` is the share of labels taken to be wrong.
    `strength` is the L2 penalty against the summed loss, on rows scaled to a length of about 1.
    Each feature is then multiplied by its `emphasis`, so a small one makes its weight dearer.
    """
    mean, spread = features.mean(0), features.std(0).clamp(min=1e-6)
    spread = spread * features.shape[1] ** 0.5 / emphasis
    scaled = (features - mean).div_(spread)
    known, truth = ~targets.isnan(), targets.nan_to_num()
    positives, negatives = truth.sum(0), (known & (truth == 0)).sum(0)
    weights = known * known.sum(0) / 2 / torch.where(truth == 1, positives, negatives).clamp(min=1)

    truth = truth * (1 - 2 * doubt) + doubt

    weight = torch.zeros(features.shape[1], targets.shape[1], requires_grad=True)
    bias = torch.zeros(targets.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=steps, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        # Scaled down to the features' curvature, the bias converges along with the weights.
        logits = scaled @ weight + bias / 8
        total = nn.functional.binary_cross_entropy_with_logits(
            logits, truth, weights, reduction="sum"
        )
        total = total + strength / 2 * weight.square().sum()
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    raw = weight.detach() / spread[:, None]
    return raw, bias.detach() / 8 - mean @ raw


def prior_logits(targets: Tensor) -> Tensor:
    """What to add to each head's logit to undo the equal weight of its classes."""
    return ((targets == 1).sum(0).clamp(min=1) / (targets == 0).sum(0).clamp(min=1)).log()
