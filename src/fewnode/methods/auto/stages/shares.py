"""Moving class probabilities towards the shares that the classes are thought to have."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewnode.ops import shards

# Known shares are matched in this many steps, on at most about this many scores.
MOST_STEPS, MATCHED_SCORES = 200, 1_000_000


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
