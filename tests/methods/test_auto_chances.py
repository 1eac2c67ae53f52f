"""`confidence` and `p(CLASS)` match how often the thing is true, on labels as users have them."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

import fewnode
from fewnode import Auto, Graph
from fewnode.methods.auto.views.words import WordGraph

SIZE = 1_200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def accounts(columns, rng):
    return Graph.from_arrays(sp.random_array((SIZE, SIZE), density=0.003, rng=rng) > 0, columns)


def chances_of(prediction, name):
    return prediction.to_frame(probabilities=True).query("status != 'given'")[f"p({name})"].to_numpy()


def some_of(classes, wanted, shots):
    return {int(row): c for c in wanted for row in np.flatnonzero(classes == c)[:shots]}


def test_a_rare_class_with_a_weak_signal_keeps_its_share(rng):
    columns = rng.normal(size=(SIZE, 8))
    rare = 0.4 * columns[:, 0] + rng.normal(size=SIZE) > 1.5
    chances = chances_of(fewnode.classify(accounts(columns, rng), dict(enumerate(rare[:150]))), True)
    assert chances.mean() == pytest.approx(rare[:150].mean(), abs=0.03)
    assert np.mean((chances - rare[150:]) ** 2) < 1.1 * rare[150:].var()


def test_one_decisive_column_is_used(rng):
    columns = rng.normal(size=(SIZE, 20))
    extreme = columns[:, 3] > 0.7
    prediction = fewnode.classify(accounts(columns, rng), dict(enumerate(extreme[:120])))
    assert np.mean((chances_of(prediction, True) > 0.5) == extreme[120:]) > 0.94
    assert "mostly on single columns" in prediction.review.notes[0]


@pytest.mark.parametrize("classes", [None, [0, 1, 2]])
def test_a_known_share_is_met_and_the_ranking_kept(rng, classes):
    columns = rng.normal(size=(SIZE, 4))
    targets = np.digitize(columns[:, 0], [0, 1.9])
    prepared = Auto().prepare(accounts(columns, rng))
    prediction = prepared.fit(some_of(targets, range(3), 8), shares={2: 0.03}, classes=classes).predict()
    assert chances_of(prediction, 2).mean() == pytest.approx(0.03, abs=0.002)
    assert np.mean(targets[prediction.ranked(2).rows[:10]] == 2) >= 0.6


def test_equal_labels_do_not_make_a_rare_class_common(rng):
    columns = rng.normal(size=(SIZE, 4))
    rare = columns[:, 0] + 0.7 * rng.normal(size=SIZE) > 1.2
    prediction = fewnode.classify(accounts(columns, rng), some_of(rare, [False, True], 60))
    unlabelled = prediction.status != 0
    assert chances_of(prediction, True).mean() == pytest.approx(rare[unlabelled].mean(), abs=0.1)


def test_classes_without_labels_are_noticed_and_named(planted):
    graph, classes = planted(n_classes=6, size=80)
    prepared, missing = Auto().prepare(graph), classes >= 4
    prediction = prepared.fit(some_of(classes, range(4), 6)).predict()
    assert prediction.other_chance[missing].mean() > 0.7
    assert prediction.other_chance[~missing].mean() < 0.1
    assert sorted(classes[group.row] for group in prediction.review.unseen) == [4, 5]
    assert [group.share for group in prediction.review.unseen] == pytest.approx([1 / 6] * 2, abs=0.06)

    everything = prepared.fit(some_of(classes, range(6), 6)).predict()
    assert everything.other_chance.mean() < 0.03
    assert not everything.review.unseen

    declared = prepared.fit(some_of(classes, range(4), 6), classes=range(4)).predict()
    assert declared.probabilities.sum(1) == pytest.approx(1, abs=1e-4)
    assert not declared.review.unseen


def test_nodes_far_from_every_label_get_little_confidence(planted, rng):
    graph, classes = planted(size=100)
    links = sp.block_diag([graph.adjacency, sp.eye_array(40, k=1)])
    words = sp.block_diag([sp.csr_array(graph.features), rng.random((40, 60)) < 0.1])
    prediction = fewnode.classify(Graph.from_arrays(links, words), some_of(classes, range(3), 5))
    assert prediction.confidence[300:].mean() < 0.5
    assert prediction.confidence[:300].mean() > 0.9


def test_the_word_graph_equals_its_dense_form_without_loops(rng):
    counts, chances = rng.poisson(0.4, (30, 12)) + np.eye(30, 12)[np.arange(30) % 12], rng.random((30, 3))
    words = counts * (np.log(31 / (1 + np.count_nonzero(counts, axis=0))) + 1)
    words /= np.linalg.norm(words, axis=1, keepdims=True)
    shared = words / (words.sum(0) + 1) @ words.T * (1 - np.eye(30))
    usual = np.average(chances, axis=0, weights=words.sum(1))
    graph = WordGraph.build(sp.csr_array(counts, dtype=np.float32), torch.device("cpu"))
    expected = torch.tensor(shared @ (chances - usual) / usual**0.5).float()
    assert_close(graph.lift(torch.tensor(chances).float()), expected, atol=1e-4, rtol=0)
