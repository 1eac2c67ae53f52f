import pytest
import torch
from torch.testing import assert_close

from fewnode.ops.trees import TREES, grow_forest


@pytest.fixture
def table():
    return torch.randn(1_200, 12, generator=torch.Generator().manual_seed(0))


def grown(table, targets):
    return grow_forest(table[:200], targets[:200], targets[:200].bincount().float(), seed=0)


def test_one_column_with_two_cuts_is_found_among_noise(table):
    targets = (table[:, 7].abs() > 1).long()
    forest, out_of_bag = grown(table, targets)
    assert (forest.predict(table[200:]).argmax(1) == targets[200:]).float().mean() > 0.93
    assert (out_of_bag.argmax(1) == targets[:200]).float().mean() > 0.9


def test_out_of_bag_chances_know_nothing_of_random_classes(table):
    targets = torch.arange(1_200) % 2
    forest, out_of_bag = grown(table, targets)
    assert out_of_bag.gather(1, targets[:200, None]).mean() == pytest.approx(0.5, abs=0.03)
    assert forest.predict(table[:200]).gather(1, targets[:200, None]).mean() > 0.6


def test_prediction_equals_walking_each_tree(table):
    forest, _ = grown(table, table[:, :3].argmax(1))

    def leaf(row, node):
        for columns, cuts in forest.levels:
            node = 2 * node + int(row[columns[node]] > cuts[node])
        return forest.leaves[node]

    walked = [sum(leaf(row, tree) for tree in range(TREES)) / TREES for row in table[-3:]]
    assert_close(forest.predict(table[-3:]), torch.stack(walked))
    assert_close(forest.leaves.sum(1), torch.ones(len(forest.leaves)))
