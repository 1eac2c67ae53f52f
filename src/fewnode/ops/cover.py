"""A few points that stand for all the others."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

GREEDY_AMONG, GREEDY_PICKS = 1_200, 200
ROUNDS = 6
# After each pick, the gains of only this many leaders are worked out anew. The others' can only have fallen.
LEADERS = 96


def covering_points(points: Tensor, covered: Tensor, count: int) -> Tensor:
    """Positions of `count` distinct unit rows, each central to a cluster that `covered` leaves open.

    Spherical k-means in which the rows of `covered` are centres that never move. The points must be
    in random order. The largest clusters come first.
    """
    served = points.new_full((len(points),), -1.0)
    for block in covered.split(1_024) if len(covered) else ():
        served = torch.maximum(served, (points @ block.T).amax(1))
    centres = points[_starts(points, served, count)]
    for _ in range(ROUNDS):
        cosine, cluster = (points @ centres.T).max(1)
        open_ = cosine > served
        centres = normalize((0.01 * centres).index_add_(0, cluster[open_], points[open_]))
    sizes = torch.bincount(cluster[open_], minlength=count)
    chosen, taken = [], torch.zeros_like(served)
    for centre in centres[sizes.argsort(descending=True, stable=True)]:
        chosen.append((points @ centre + taken).argmax())
        taken[chosen[-1]] = -torch.inf
    return torch.stack(chosen)


def greedy_cover(
    similarity: Tensor, covered: Tensor, weights: Tensor, taken: Tensor, count: int
) -> list[int]:
    """Up to `count` times, the point i not `taken` with the largest sum over j of w_j max(0, s_ij - c_j).

    c_j starts at `covered`, and rises to j's similarity to each pick.
    """
    gains = torch.cat([(block - covered).relu_() @ weights for block in similarity.split(LEADERS)])
    gains[taken] = 0
    picks: list[int] = []
    while len(picks) < count and gains.max() > 0:
        leaders = gains.topk(min(LEADERS, int((gains > 0).sum()))).indices
        gains[leaders] = (similarity[leaders] - covered).relu_() @ weights
        picks.append(int(leaders[gains[leaders].argmax()]))
        gains[picks[-1]] = 0
        covered = torch.maximum(covered, similarity[picks[-1]])
    return picks


def _starts(points: Tensor, served: Tensor, count: int) -> list[int]:
    """Greedily, the points that bring the others nearest to a centre; any further ones at random."""
    first = points[:GREEDY_AMONG]
    cosines, served = first @ first.T, served[:GREEDY_AMONG].clamp(min=0)
    chosen: list[int] = []
    for _ in range(min(count, GREEDY_PICKS)):
        gains = (cosines - served).relu_().sum(1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        served = torch.maximum(served, cosines[chosen[-1]])
    return chosen + sorted(set(range(count)) - set(chosen))[: count - len(chosen)]
