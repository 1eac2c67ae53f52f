"""Low-rank bases of tall matrices."""

import torch
from torch import Tensor

from fewnode.core import shards
from fewnode.ops.sparse import SparseMatrix

# Directions with less variance than this share of the largest are float32 rounding error.
NOISE_FLOOR = 1e-6
ROWS_AT_ONCE = 4_096
# Subspace iteration runs as many rounds as touch this many entries: at least one, and up to a limit.
ITERATED_ENTRIES, MOST_ROUNDS = 1_500_000, 4


def principal_axes(gram: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues (k,) of X'X, falling, and their vectors (d, k), with k <= rank."""
    values, vectors = torch.linalg.eigh(gram.double())
    values, vectors = values.flip(0)[:rank], vectors.flip(1)[:, :rank]
    kept = values > NOISE_FLOOR * values[:1]
    values, vectors = values[kept], vectors[:, kept]
    # An eigenvector's sign is arbitrary; fixing it makes the result independent of row order.
    vectors = vectors * (vectors**3).sum(0).sign().add(0.5).sign()
    return values.float(), vectors.float()


def principal_components(
    points: Tensor, rank: int, scale: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The mean (d,) of `points` (n, d), and about it the largest variances (k <= rank,) and their axes.

    Each point is multiplied by its `scale` (n, 1), and left out if that is 0.
    """
    scale = points.new_ones(len(points), 1) if scale is None else scale
    counted = (scale != 0).to(points.dtype)
    count = counted.sum().clamp(min=1)
    blocks = list(zip(*(each.split(ROWS_AT_ONCE) for each in (points, scale, counted)), strict=True))
    mean = torch.stack([(block * by).sum(0) for block, by, _ in blocks]).sum(0) / count
    covariance = points.new_zeros(len(mean), len(mean))
    for block, by, ones in blocks:
        centred = (block * by).addcmul_(ones, mean, value=-1)
        covariance.addmm_(centred.T, centred)
    return mean, *principal_axes(covariance / count, rank)


def mean_gram(points: Tensor) -> Tensor:
    """X'X / n over all shards' rows (n, d). Summed in float64, it hardly depends on their division."""
    gram = points.new_zeros(points.shape[1], points.shape[1], dtype=torch.float64)
    # Products of half-precision numbers are exact in float32.
    wide = torch.float32 if points.itemsize == 2 else torch.float64
    for block in (block.to(wide) for block in points.split(ROWS_AT_ONCE)):
        gram += block.T @ block
    return (shards.total(gram) / shards.node_count(len(points))).float()


def top_directions(matrix: SparseMatrix | Tensor, rank: int, seed: int) -> Tensor:
    """About the top right singular vectors (d, k <= rank) of (n, d), by shifted subspace iteration."""
    entries = matrix if isinstance(matrix, Tensor) else matrix.values
    height, width = matrix.shape
    if width <= rank + 16:
        basis = torch.eye(width, device=entries.device)
    else:
        basis = torch.randn(width, rank + 16, generator=torch.Generator().manual_seed(seed)).to(
            entries.device
        )
        # Orthogonalising is the dear part, so it is done on the shorter side.
        across, basis, shift = (matrix, basis, 0.0) if width <= height else (matrix.T, matrix @ basis, 0.0)
        for _ in range(min(max(ITERATED_ENTRIES // max(entries.numel(), 1), 1), MOST_ROUNDS)):
            for _ in range(2):
                basis = (across.T @ (across @ basis)).sub_(basis, alpha=shift)
            basis = torch.linalg.qr(basis).Q
            # Under half the weakest eigenvalue kept: those below it then fade about twice as fast.
            shift = 0.45 * float((across @ basis[:, -16:]).square().sum(0).min())
        if width > height:
            basis = matrix.T @ basis
            values, axes = principal_axes(basis.T @ basis, rank)
            return basis @ (axes * values.rsqrt())
    projected = matrix @ basis
    return basis @ principal_axes(projected.T @ projected, rank)[1]
