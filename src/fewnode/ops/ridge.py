"""Ridge regression with its leave-one-out predictions, which cost nothing more."""

import torch
from torch import Tensor


class Ridge:
    """Minimises sum_i weights_i |W x_i + b - y_i|^2 + |W|^2 + |b|^2, over any leading batch dimensions.

    `points` is (..., l, d) and `weights` (..., l). One factorisation serves any number of targets.
    """

    def __init__(self, points: Tensor, weights: Tensor) -> None:
        root = weights.sqrt()[..., None]
        scaled = points * root
        count, width = scaled.shape[-2:]
        eye = torch.eye(min(count, width), device=points.device, dtype=points.dtype)
        if count <= width:
            self.solver = torch.linalg.inv(scaled @ scaled.mT + eye) @ scaled * root
        else:
            self.solver = scaled @ torch.linalg.inv(scaled.mT @ scaled + eye) * root
        self.points, self.weights = points, weights
        self.leverage = (self.solver * points).sum(-1)[..., None, :]

    def through_origin(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """With b = 0: W (..., c, d), and each point's prediction if left out, like `targets` (..., c, l)."""
        slopes = targets @ self.solver
        return slopes, targets - (targets - slopes @ self.points.mT) / (1 - self.leverage)

    def fit(self, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """W, b (..., c, 1) and the left-out predictions.

        Those keep b as it is. Refitted, b would lean away from the class of each point that is left out,
        and a model with nothing but an intercept would seem to know every class.
        """
        unexplained = self.weights[..., None] * (1 - self.points @ self.solver.sum(-2)[..., None])
        intercept = targets @ unexplained / (unexplained.sum(-2, keepdim=True) + 1)
        slopes, left_out = self.through_origin(targets - intercept)
        return slopes, intercept, left_out + intercept


def ridge(points: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """With no intercept: the solver (..., l, d), with W = targets @ solver, and left-out predictions."""
    regression = Ridge(points, weights)
    return regression.solver, regression.through_origin(targets)[1]
