"""The statistics that the gates read, against slow versions and on cases whose answer is known."""

from itertools import product

import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot
from torch.testing import assert_close

from fewnode import Auto
from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.stages.census import FLOOR, take_census
from fewnode.methods.auto.stages.shares import ShareTest
from fewnode.methods.auto.views.catalogue import NAMES
from fewnode.methods.auto.views.clusters import CLUSTERINGS, SHARPNESS


def noisy_chances(classes, generator):
    """(1, 3, n) from a weak classifier that takes the classes to be equal."""
    scores = one_hot(classes, 3).T + torch.randn(3, len(classes), generator=generator)
    return scores.softmax(0)[None]


def share_test(shots):
    generator = torch.Generator().manual_seed(0)
    pool = torch.arange(3).repeat_interleave(torch.tensor([2_400, 1_000, 600]))
    labelled = torch.arange(3).repeat(shots)
    labels = one_hot(labelled).T[None].float()
    return ShareTest(labels, noisy_chances(labelled, generator), noisy_chances(pool, generator))


def test_equal_labels_tell_unequal_shares():
    test, shares = share_test(1_000), torch.full((1, 3, 1), 1 / 3)
    for _ in range(5):
        shares = (shares.log() + test.errors(shares)).softmax(1)
    assert shares.flatten().tolist() == pytest.approx([0.6, 0.25, 0.15], abs=0.04)


def test_fewer_labels_move_the_shares_less_and_one_a_class_not_at_all():
    equal = torch.full((1, 3, 1), 1 / 3)
    one, few, many = (float(share_test(shots).errors(equal).abs().sum()) for shots in (1, 4, 1_000))
    assert 0 == one < few < many


def test_the_census_equals_counting_node_by_node(planted):
    graph, classes = planted(size=30)
    views = Auto().prepare(graph).encoding[0]
    rows, pool = torch.arange(0, 90, 7), torch.arange(90)
    batch = Batch(views, rows[None], torch.tensor(classes)[rows][None], pool, whole_graph=True)
    chances = torch.rand(1, 3, 90, generator=torch.Generator().manual_seed(0)).softmax(1)
    cosines = views.clusters.cosines(views.at(pool))
    census = take_census(batch, cosines, views.clusters.memberships(cosines), chances)

    centres = views.clusters.centres.split([size for _, size in CLUSTERINGS])
    slow = torch.cat(
        [
            (SHARPNESS * own @ views.values[:, NAMES.index(view)].T).softmax(0)
            for (view, _), own in zip(CLUSTERINGS, centres, strict=True)
        ]
    )
    found, expected = torch.zeros(2, len(slow), 3)
    for row, target in product(range(90), range(3)):
        found[:, target] += slow[:, row] * (row in rows and classes[row] == target)
        weight = chances[0, target, row] / chances[0, target].sum()
        expected[:, target] += slow[:, row] * weight * np.sum(classes[rows] == target)
    assert_close(census.pairs[0, ..., :2].exp() - FLOOR, torch.stack([found, expected], 2), atol=3e-3, rtol=0)
