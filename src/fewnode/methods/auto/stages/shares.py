"""The classes' shares: what left-out labels say of them, and how chances are moved towards them."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewnode.core import shards

# Known shares are matched in this many steps, on at most about this many scores.
MOST_STEPS, MATCHED_SCORES = 200, 1_000_000
# The variance of an estimated log share before the labels are asked.
SHARE_VARIANCE = 0.2
# The scores' spread within a class is taken this far from the pool's, since the labels are few.
POOL_SPREAD = 0.3


class ShareTest:
    """The pool's mean score is the mean of its classes' scores, weighted by their shares.

    Left-out labels show those scores however the labels were counted out, so the equation tells the shares
    (as in Lipton, Wang and Smola, ICML 2018). `left_out` (b, c, l) and `pool` (b, c, p) are chances.
    """

    def __init__(self, labels: Tensor, left_out: Tensor, pool: Tensor) -> None:
        self.counts, n_classes = labels.sum(2, keepdim=True), labels.shape[1]
        self.mean = pool.sum(2, keepdim=True) / max(pool.shape[2], 1)
        # A class's only label cannot be left out, so the pool speaks for it, and finds no error.
        checkable, from_pool = self.counts.mT > 1, pool @ normalize(pool, p=1, dim=2).mT
        self.by_class = torch.where(checkable, left_out @ (labels / self.counts).mT, from_pool)
        within, overall = (left_out - self.by_class @ labels) * (checkable.float() @ labels), pool - self.mean
        spread = (within @ within.mT / max(labels.shape[2] - n_classes, 1)).lerp(
            overall @ overall.mT / max(pool.shape[2], 1), POOL_SPREAD
        )
        self.spread = spread + torch.eye(n_classes, device=pool.device) * 1e-3 / n_classes
        self.usable = checkable.any(2, keepdim=True) & bool(pool.shape[2])

    @torch.no_grad()
    def errors(self, shares: Tensor) -> Tensor:
        """What to add to the logs of `shares` (b, c, 1): one Kalman step, small where labels are few."""
        expected = self.by_class @ shares
        slopes = (self.by_class - expected) * shares.mT
        noise = self.spread * (shares.square() / self.counts).sum(1, keepdim=True)
        gain = torch.linalg.solve(slopes @ slopes.mT + noise / SHARE_VARIANCE, self.mean - expected)
        return (slopes.mT @ gain * self.usable).clamp(-2, 2)


def pool_shares(chances: Tensor) -> Tensor:
    """(b, c, 1) from a pool's `chances` (b, c, p). Each class gets one node more, so that none is 0."""
    return normalize(chances.sum(2, keepdim=True) + 1, p=1)


def share_offsets(chances: Tensor, shares: Tensor, strength: Tensor | float, steps: int) -> Tensor:
    """Offsets (b, c, 1) to the logits that bring the means of `chances` (b, c, p) towards `shares` (b, c, 1).

    Repeats u <- (u shares / mean softmax(log chances + log u)) ^ strength. That is Sinkhorn's iteration at
    strength 1, and below it the unbalanced one, in which classes that the graph is sure of give way less.
    """
    offsets = torch.zeros_like(shares)
    for _ in range(steps):
        means = chances @ (offsets.exp().mT @ chances).reciprocal().mT / chances.shape[2]
        offsets = strength * ((shares + 1e-9) / (means + 1e-9)).log()
    return offsets


def with_known(estimate: Tensor, known: Tensor) -> Tensor:
    """The `known` shares (b, c, 1), and where they are NaN, the rest in proportion to `estimate`."""
    free = estimate * known.isnan()
    rest = (1 - known.nansum(1, keepdim=True)).clamp(min=0)
    shares = known.nan_to_num() + rest * free / free.sum(1, keepdim=True).clamp(min=1e-12)
    return shares / shares.sum(1, keepdim=True)


def impose_shares(chances: Tensor, known: Tensor, candidates: Tensor) -> None:
    """Rescale `chances` (c + 1, n) in place, so that their means over the candidates are the `known` (c, 1).

    The last class is that of no label, whose share is never known. Without candidates there is no mean to
    match, and the shares serve as a prior.
    """
    matched = candidates[:: 1 + len(candidates) * len(chances) // MATCHED_SCORES]
    sample = shards.gather(chances.T, matched).T[None]
    if not len(candidates):
        sample = normalize(pad(torch.ones_like(known), (0, 0, 0, 1))[None], p=1)
    shares = with_known(sample.mean(2, keepdim=True), pad(known, (0, 0, 0, 1), value=torch.nan)[None])
    chances *= share_offsets(sample, shares, 1.0, MOST_STEPS)[0].exp() * (shares[0] > 0)
    chances /= chances.sum(0).clamp(min=1e-30)
