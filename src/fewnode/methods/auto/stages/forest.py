"""Stage 1's forest on the table of single columns, and its scores at every node."""

import torch
from torch import Tensor

from fewnode.core import shards
from fewnode.methods.auto.batch import Batch, centred
from fewnode.methods.auto.views.store import row_blocks
from fewnode.ops.trees import grow_forest

# Added to the forest's probabilities before their log is taken, as a share of a guess.
FOREST_FLOOR = 0.03


def forest_scores(batch: Batch, balance: Tensor) -> tuple[Tensor, Tensor]:
    """Centred log probabilities: a field, and (b, c, l) out of bag."""
    views, (size, n_classes, _) = batch.views, batch.labels.shape
    if views.table is None:
        return balance.new_zeros(size, n_classes).expand(len(views.values), -1, -1), 0 * batch.labels

    def scores(chances: Tensor) -> Tensor:
        return centred(chances.add_(FOREST_FLOOR / n_classes).log_())

    field, out_of_bag = views.empty_field(size, n_classes), []
    for task, (rows, targets) in enumerate(zip(batch.rows, batch.targets, strict=True)):
        forest, unseen = grow_forest(
            shards.gather(views.table, rows), targets, batch.labels[task] @ balance[task], views.seed
        )
        for block in row_blocks(len(field)):
            field[block, task] = scores(forest.predict(views.table[block]))
        out_of_bag.append(scores(unseen).T)
    return field, torch.stack(out_of_bag)
