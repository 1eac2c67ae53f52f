"""A second opinion where a projection has no features: the labels, spread far along its links.

Shared authors or actors make small, tight groups, which a walk is slow to leave and low-rank views miss.
"""

import torch
from torch import Tensor

from fewnode.core.labels import Labels
from fewnode.ops.propagate import propagate
from fewnode.ops.sparse import SparseMatrix, normalize_rows
from fewnode.tables.graph import Graph

RESTART, STEPS = 0.03, 60
# Fewer steps are taken where they would read more than so many values, and none if that is under half.
BUDGET = 4_000_000_000
# No class is held less likely than this, against the one that reaches a node most.
FLOOR = 0.135
TINY = 1e-20


def with_far_labels(chances: Tensor, graph: Graph, labels: Labels) -> Tensor:
    """`chances` (n, c) times F ^ (1 / sqrt(labels a class)), as sharp as before and with the same row sums.

    F is personalised PageRank from each class's labels, at equal mass. Where a walk soon mixes, F is flat.
    """
    rows, targets = (torch.as_tensor(part, device=chances.device) for part in (labels.rows, labels.targets))
    sources = torch.zeros_like(chances).index_put_((rows, targets), chances.new_ones(()))
    walk = SparseMatrix.from_scipy(normalize_rows(graph.undirected), chances.device)
    steps = min(STEPS, BUDGET // (graph.undirected.nnz * labels.n_classes + 1))
    if steps < STEPS // 2:
        return chances
    field = propagate(walk, sources, restart=RESTART, steps=steps)
    # One more step evens out a walk that swings between two sides.
    field = field.add_(walk @ field).index_fill_(0, rows, 0)
    field /= field.sum(0) + TINY
    field = (field / (field.amax(1, keepdim=True) + TINY)).clamp_(min=FLOOR)
    before = chances.clamp(min=TINY).log()
    after = before + field.log() * (labels.n_classes / len(labels)) ** 0.5
    # The two opinions rest on the same labels, so their agreeing earns no more confidence overall.
    scale = before.std(1).mean() / (after.std(1).mean() + TINY)
    return (after * scale).softmax(1) * chances.sum(1, keepdim=True)
