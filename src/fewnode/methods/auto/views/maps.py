"""Row-by-row maps, each fitted on a sample. A row of zeros means nothing is known, and stays zero."""

from collections.abc import Callable
from math import log

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from fewnode.ops.linalg import principal_axes, principal_components

Map = Callable[[Tensor], Tensor]

ANCHORS, NEAREST, OWN_WEIGHT = 2**10, 5, 0.3
# Up to this size every node is an anchor, which leaves nothing to chance, and twice as many are near.
ALL_ANCHORS = 4_096
# Beyond it, a node takes at most one anchor from each of this many groups, which is far quicker to find.
GROUPS = 32
LANDMARKS, KERNEL_SHARPNESS = 256, 3
ROWS_IN_CACHE = 1_024
WAVES, FREQUENCY = 32, 1.5


def _known(points: Tensor) -> Tensor:
    return torch.linalg.vector_norm(points, dim=1, keepdim=True) > 0


def principal_map(sample: Tensor, width: int, power: float = 0.0) -> Map:
    """To unit length, onto the principal axes (weighted by variance ** power), to unit length again."""
    lengths = torch.linalg.vector_norm(sample, dim=1, keepdim=True)
    mean, variances, axes = principal_components(sample, width, (lengths > 0) / lengths.clamp(min=1e-12))
    # Where all rows are alike, what is left after centring is rounding error.
    axes = (axes * variances**power)[:, variances > 1e-8]
    shift = mean @ axes

    def apply(points: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(points, dim=1, keepdim=True)
        return normalize((points @ axes).addcmul_(lengths, shift, value=-1), eps=1e-30)

    return apply


def anchor_smoother(sample: Tensor) -> tuple[Map, Tensor]:
    """Pull unit rows towards those like them: two steps on a nearest-neighbour graph, in linear time.

    The graph joins nodes through their nearest anchors (Liu, He and Chang, ICML 2010).
    Gives the map, and what it makes of the sample.
    """
    known = _known(sample)[:, 0]
    seen = sample[known]
    few = len(seen) <= ALL_ANCHORS
    anchors, count = (seen, 2 * NEAREST) if few else (seen[:ANCHORS], NEAREST)
    if len(anchors) < 4 * count:
        return lambda points: points, sample

    def nearest(points: Tensor) -> Tensor:
        best = (lambda scores: scores.topk(count, sorted=False).indices) if few else _best_of_groups
        return torch.cat([best(block @ anchors.T) for block in points.split(ROWS_IN_CACHE)])

    joined = nearest(seen)
    counts = torch.bincount(joined.flatten(), minlength=len(anchors)).clamp(min=1)[:, None]

    def at_anchors(values: Tensor) -> Tensor:
        total = torch.zeros_like(anchors)
        for column in joined.T:
            total.index_add_(0, column, values)
        return total / counts

    def smooth(points: Tensor, near: Tensor) -> Tensor:
        return embedding_bag(near, table).add_(points, alpha=OWN_WEIGHT)

    table = at_anchors(embedding_bag(joined, at_anchors(seen)))
    smoothed = torch.zeros_like(sample).index_put_((known,), smooth(seen, joined))
    return lambda points: smooth(points, nearest(points)).mul_(_known(points)), smoothed


def _best_of_groups(scores: Tensor) -> Tensor:
    """(r, NEAREST): columns of the highest `scores` (r, ANCHORS), which it spoils; no two from one group."""
    # Each score's last bits give way to its column, so that a plain maximum, which is quick, finds both.
    columns = torch.arange(ANCHORS, dtype=torch.int32, device=scores.device)
    scores.view(torch.int32).bitwise_and_(-ANCHORS).bitwise_or_(columns)
    best = scores.unflatten(1, (-1, GROUPS)).amax(1).topk(NEAREST, sorted=False).values
    return best.view(torch.int32).bitwise_and_(ANCHORS - 1).long()


def kernel_map(sample: Tensor, width: int) -> Map:
    """Nyström features of the kernel exp(k cos), so that a linear fit can draw curved borders."""
    landmarks = sample[:LANDMARKS]
    # Powers of 2 take half the time. Against exp(k (cos - 1)), the constant factor is lost with the length.
    sharpened = landmarks.T * (KERNEL_SHARPNESS / log(2))
    values, axes = principal_axes((landmarks @ sharpened).exp2_(), width)
    axes = axes * values.rsqrt()

    def features(points: Tensor) -> Tensor:
        return torch.cat([(block @ sharpened).exp2_() @ axes for block in points.split(ROWS_IN_CACHE)])

    to_axes = principal_map(features(sample), width)
    return lambda points: to_axes(features(points)).mul_(_known(points))


def with_fourier_features(points: Tensor) -> Tensor:
    """Add random Fourier features to a few columns, whose size unit-length rows would otherwise lose."""
    if points.shape[1] >= WAVES:
        return points
    directions = torch.randn(points.shape[1], WAVES, generator=torch.Generator().manual_seed(0))
    phases = points @ directions.to(points.device) * FREQUENCY
    waves = torch.cat([phases.cos(), phases.sin()], 1) / WAVES**0.5
    return torch.cat([points, waves], 1).mul_(_known(points))
