"""Row-by-row maps, each fitted on a sample. A row of zeros means nothing is known, and stays zero."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from fewnode.ops.linalg import principal_axes, principal_components

Map = Callable[[Tensor], Tensor]

ANCHORS, NEAREST, OWN_WEIGHT = 1024, 5, 0.3
# Up to this size every node is an anchor, which leaves nothing to chance, and twice as many are near.
ALL_ANCHORS = 4_096
LANDMARKS, KERNEL_SHARPNESS = 256, 3
WAVES, FREQUENCY = 32, 1.5


def _known(points: Tensor) -> Tensor:
    return torch.linalg.vector_norm(points, dim=1, keepdim=True) > 0


def principal_map(sample: Tensor, width: int, power: float = 0.0) -> Map:
    """To unit length, onto the principal axes (weighted by variance ** power), to unit length again."""
    mean, variances, axes = principal_components(normalize(sample[_known(sample)[:, 0]]), width)
    # Where all rows are alike, what is left after centring is rounding error.
    axes = (axes * variances**power)[:, variances > 1e-8]
    shift = mean @ axes

    def apply(points: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(points, dim=1, keepdim=True)
        return normalize((points @ axes).addcmul_(lengths, shift, value=-1), eps=1e-30)

    return apply


def anchor_smoother(sample: Tensor) -> Map:
    """Pull unit rows towards those like them: two steps on a nearest-neighbour graph, in linear time.

    The graph joins nodes through their nearest anchors (Liu, He and Chang, ICML 2010).
    """
    sample = sample[_known(sample)[:, 0]]
    anchors, count = (sample, 2 * NEAREST) if len(sample) <= ALL_ANCHORS else (sample[:ANCHORS], NEAREST)
    if len(anchors) < 4 * count:
        return lambda points: points

    def nearest(points: Tensor) -> Tensor:
        blocks = points.split(2048)
        return torch.cat([(block @ anchors.T).topk(count, sorted=False).indices for block in blocks])

    joined = nearest(sample)
    counts = torch.bincount(joined.flatten(), minlength=len(anchors)).clamp(min=1)[:, None]

    def at_anchors(values: Tensor) -> Tensor:
        total = torch.zeros_like(anchors)
        for column in joined.T:
            total.index_add_(0, column, values)
        return total / counts

    table = at_anchors(embedding_bag(joined, at_anchors(sample)))
    return lambda points: (embedding_bag(nearest(points), table) + OWN_WEIGHT * points) * _known(points)


def kernel_map(sample: Tensor, width: int) -> Map:
    """Nyström features of the kernel exp(k cos), so that a linear fit can draw curved borders."""
    landmarks = sample[:LANDMARKS]

    def kernel(points: Tensor) -> Tensor:
        return (points @ landmarks.T).sub_(1).mul_(KERNEL_SHARPNESS).exp_()

    values, axes = principal_axes(kernel(landmarks), width)
    axes = axes * values.rsqrt()
    to_axes = principal_map(kernel(sample) @ axes, width)
    return lambda points: to_axes(kernel(points) @ axes) * _known(points)


def with_fourier_features(points: Tensor) -> Tensor:
    """Add random Fourier features to a few columns, whose size unit-length rows would otherwise lose."""
    if points.shape[1] >= WAVES:
        return points
    directions = torch.randn(points.shape[1], WAVES, generator=torch.Generator().manual_seed(0))
    phases = points @ directions.to(points.device) * FREQUENCY
    waves = torch.cat([phases.cos(), phases.sin()], 1) / WAVES**0.5
    return torch.cat([points, waves], 1).mul_(_known(points))
