"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), all grown at once, a level at a time.

They fit a few hundred labels in milliseconds, on any device; importing scikit-learn's takes longer than that.
"""

from dataclasses import dataclass
from math import ceil, log2

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

TREES = 48
# Each tree sees this share of the labels, up to a limit.
BAG_SHARE, LARGEST_BAG = 0.75, 2_048
FEWEST_TRIES, MOST_TRIES = 8, 24
DEEPEST, MOST_LEAF_SCORES = 8, 8_192
ROWS_AT_ONCE = 2_048


@dataclass(frozen=True, eq=False)
class Forest:
    """Each level has a column and a cut for each of its nodes, tree after tree. `leaves` is (nodes, c)."""

    levels: list[tuple[Tensor, Tensor]]
    leaves: Tensor

    def leaves_of(self, table: Tensor) -> Tensor:
        """(r, TREES): the leaf that each row of `table` (r, d) falls into."""
        # Flat, and with 32-bit places, the look-ups take half the time.
        trees, rows = (
            torch.arange(size, dtype=torch.int32, device=table.device) for size in (TREES, len(table))
        )
        nodes, starts, cells = (
            trees.repeat(len(table)),
            (rows * table.shape[1]).repeat_interleave(TREES),
            table.flatten(),
        )
        for columns, cuts in self.levels:
            values = cells.index_select(0, columns.index_select(0, nodes).add_(starts))
            nodes = (values > cuts.index_select(0, nodes)).add(nodes, alpha=2)
        return nodes.view(len(table), TREES)

    def predict(self, table: Tensor) -> Tensor:
        """Class probabilities, (r, c)."""
        blocks = table.split(ROWS_AT_ONCE)
        return torch.cat([embedding_bag(self.leaves_of(block), self.leaves) for block in blocks])


def grow_forest(table: Tensor, targets: Tensor, class_weights: Tensor, seed: int) -> tuple[Forest, Tensor]:
    """The forest of `table` (l, d) and `targets` (l,), and its out-of-bag probabilities (l, c).

    In every tree the classes weigh `class_weights` (c,), in labels. A node tries random columns, each
    cut at random between two labels of different classes, and takes the best by Gini impurity. Its
    probabilities are shrunk to its parent's by one label.
    """
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator).to(table.device)

    def summed(values: Tensor, places: Tensor, size: int) -> Tensor:
        sums = values.new_zeros(TREES, size, values.shape[2])
        return sums.scatter_add_(1, places[..., None].expand_as(values), values)

    def rows_of(values: Tensor, places: Tensor) -> Tensor:
        return values.gather(1, places[..., None].expand(-1, -1, values.shape[2]))

    (count, width), n_classes = table.shape, len(class_weights)
    size, tries = min(ceil(BAG_SHARE * count), LARGEST_BAG), min(max(width // 2, FEWEST_TRIES), MOST_TRIES)
    bags = uniform(TREES, count).topk(size).indices
    classes, nodes = targets[bags], torch.zeros_like(bags)
    in_bag = summed(table.new_ones(TREES, size, 1), classes, n_classes)[..., 0]
    weights = (class_weights * size / count / in_bag).gather(1, classes)[..., None]
    prior = class_weights / class_weights.sum()
    totals, chances, levels = summed(weights, classes, n_classes)[:, None], prior.expand(TREES, 1, -1), []

    for depth in range(max(1, min(ceil(log2(size / 2)), DEEPEST, int(log2(MOST_LEAF_SCORES / n_classes))))):
        columns = (uniform(TREES, 1, tries) * width).long()
        values, n_nodes = table.take(bags[..., None] * width + columns), 2**depth
        # Ordered by class, a node's first and last labels differ in class unless the node is pure.
        order = uniform(TREES, n_classes).argsort(1).gather(1, classes) * size + torch.arange(size).to(bags)
        first, last = (
            nodes.new_zeros(TREES, n_nodes).scatter_reduce_(1, nodes, order, end, include_self=False) % size
            for end in ("amin", "amax")
        )
        cuts = rows_of(values, first).lerp(rows_of(values, last), uniform(TREES, n_nodes, tries))
        above = values > rows_of(cuts, nodes)
        right = summed(above * weights, nodes * n_classes + classes, n_nodes * n_classes)
        right = right.view(TREES, n_nodes, n_classes, tries)
        sides = torch.stack([totals - right, right], 2)
        best = (sides.square().sum(3) / (sides.sum(3) + 1)).sum(2).argmax(2, keepdim=True)

        levels.append((columns.take_along_dim(best, 2).flatten().int(), cuts.gather(2, best).flatten()))
        nodes = 2 * nodes + above.gather(2, best.gather(1, nodes[..., None]))[..., 0]
        totals = sides.take_along_dim(best[..., None, None], 4).flatten(1, 2)
        chances = (totals[..., 0] + chances.repeat_interleave(2, 1)) / (totals.sum(2) + 1)

    forest = Forest(levels, chances.flatten(0, 1))
    unseen = table.new_ones(TREES, count).scatter_(1, bags, 0).T.contiguous()
    votes = embedding_bag(forest.leaves_of(table), forest.leaves, mode="sum", per_sample_weights=unseen)
    return forest, (votes + prior) / (unseen.sum(1, keepdim=True) + 1)
