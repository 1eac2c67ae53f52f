"""Clustering of unit rows."""

from torch import Tensor, einsum
from torch.nn.functional import normalize


def soft_k_means(
    points: Tensor, start: Tensor, *, sharpness: float, steps: int, anchor: float = 0.0
) -> Tensor:
    """Unit centres (..., c, d) of unit `points` (..., n, d), from `start` (..., c, d); batches broadcast.

    Repeats C <- normalize(anchor * start + softmax(sharpness * C X') X), with the softmax over the centres.
    For seeded clusters, `start` holds the sums of their seeds, and `anchor` is a seed's weight.
    """
    centres = normalize(start, dim=-1)
    for _ in range(steps):
        # Unlike a product with @, einsum does not copy points that a batch shares.
        shares = einsum("...cd,...nd->...cn", sharpness * centres, points).softmax(-2)
        centres = normalize(einsum("...cn,...nd->...cd", shares, points).add(start, alpha=anchor), dim=-1)
    return centres
