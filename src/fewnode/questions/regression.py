"""The regressions behind several classes a node: a ridge over weighted views, and a logistic one."""

import torch
from torch import Tensor

from fewnode.ops.ridge import ridge

ROUNDS = 6
START_VARIANCE = 0.1
# The views' variances are learned from about this many labelled nodes at most.
MOST_ROWS = 600
NEWTON_STEPS = 6


def ridge_over_views(points: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (c, v, w) from points (l, v, w) and centred targets (c, l); and leave-one-out scores (c, l).

    All classes share one prior variance for each view. MacKay's update ("Bayesian interpolation", 1992)
    moves it to where the labels are likeliest, so each class learns from the others which views matter.
    """
    every = slice(None, None, -(-len(points) // MOST_ROWS))
    some, wanted = points[every], targets[:, every]
    variances = points.new_full((points.shape[1], 1), START_VARIANCE)
    for _ in range(ROUNDS):
        scaled = (some * variances.sqrt()).flatten(1)
        solver, _ = ridge(scaled, wanted, scaled.new_ones(len(scaled)))
        weights = wanted @ solver
        noise = (wanted * (wanted - weights @ scaled.T)).sum() / len(scaled)
        energy, freedom = (
            each.sum(0).view(len(variances), -1).sum(1, keepdim=True)
            for each in (weights.square(), solver * scaled)
        )
        variances = (variances * energy / (noise * freedom + 1e-9)).clamp(max=100 * START_VARIANCE)
    scaled = (points * variances.sqrt()).flatten(1)
    solver, left_out = ridge(scaled, targets, scaled.new_ones(len(scaled)))
    return (targets @ solver).view(len(targets), *points.shape[1:]) * variances.sqrt(), left_out


def logistic(inputs: Tensor, truth: Tensor, offset: Tensor, prior: Tensor, precision: Tensor) -> Tensor:
    """The likeliest w (..., m) for `truth` (..., n) with logits `offset` + `inputs` (..., n, m) @ w.

    Each weight has a Gaussian prior, with the mean `prior` and the `precision`, both (m,).
    """
    weights = prior.expand(*inputs.shape[:-2], -1)
    for _ in range(NEWTON_STEPS):
        chances = (offset + (inputs @ weights[..., None])[..., 0]).sigmoid()
        slope = inputs.mT @ (truth - chances)[..., None] - (precision * (weights - prior))[..., None]
        # At a confident mistake the true curvature is nil, and the step would fly.
        spread = torch.maximum(chances * (1 - chances), (truth - chances).square() / 4)
        curvature = inputs.mT @ (inputs * spread[..., None]) + precision.diag()
        weights = weights + torch.linalg.solve(curvature, slope)[..., 0]
    return weights
