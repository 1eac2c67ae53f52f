"""The default on graphs whose answer is known, each of a kind that a fixed recipe gets wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import fewnode
from fewnode import Auto, Graph

SIZE = 600


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def classes():
    return np.arange(SIZE) % 3


def linked(chances, rng):
    return sp.csr_array(rng.random((SIZE, SIZE)) < chances)


def noisy(classes, signal, rng, width=40):
    return signal * rng.normal(size=(classes.max() + 1, width))[classes] + rng.normal(size=(SIZE, width))


def first(classes, shots):
    return {int(row): int(c) for c in np.unique(classes) for row in np.flatnonzero(classes == c)[:shots]}


def accuracy(graph, classes, shots):
    frame = fewnode.classify(graph, first(classes, shots)).to_frame()
    return (frame.label == classes)[frame.status != "given"].mean()


def test_edges_that_follow_something_else_are_not_trusted(classes, rng):
    other = rng.integers(4, size=SIZE)
    graph = Graph.from_arrays(linked((other[:, None] == other) * 0.05, rng), noisy(classes, 0.6, rng))
    prediction = fewnode.classify(graph, first(classes, 10))
    assert (prediction.to_frame().label == classes).mean() > 0.93
    assert "mostly on the nodes' own features" in prediction.review.notes[0]


def test_features_that_say_nothing_are_not_trusted(classes, rng):
    links = linked(np.where(classes[:, None] == classes, 0.025, 0.002), rng)
    assert accuracy(Graph.from_arrays(links, noisy(rng.integers(4, size=SIZE), 1.0, rng)), classes, 10) > 0.9


def test_classes_that_link_only_to_each_other_are_found_without_features(classes, rng):
    classes = classes % 2
    assert accuracy(Graph.from_arrays(linked((classes[:, None] != classes) * 0.02, rng)), classes, 10) > 0.9


def test_direction_is_used(rng):
    classes = np.arange(SIZE) % 2
    links = linked(np.where(classes[:, None] < classes, 0.016, 0.001), rng)
    links += linked(np.full((SIZE, SIZE), 0.002), rng)
    assert accuracy(Graph.from_arrays(links, directed=True), classes, 10) > 0.9


def test_weights_are_used_in_any_unit(classes, rng):
    weights = linked(0.03, rng) * np.where(classes[:, None] == classes, 10.0, 0.5)
    scores = [accuracy(Graph.from_arrays(weights * unit), classes, 5) for unit in (1e-6, 1e6)]
    assert scores[0] > 0.95
    assert scores[0] == pytest.approx(scores[1], abs=0.005)


def test_embeddings_work_at_any_scale_and_offset(classes, rng):
    features, links = noisy(classes, 0.6, rng), sp.csr_array((SIZE, SIZE))
    scores = [
        accuracy(Graph.from_arrays(links, x), classes, 3) for x in (1e-8 * features, 1e6 * (features + 50))
    ]
    assert scores[0] > 0.93
    assert scores[0] == pytest.approx(scores[1], abs=0.005)


def test_a_rare_class_is_neither_lost_nor_inflated(rng):
    classes = np.where(np.arange(SIZE) < 18, 2, np.arange(SIZE) % 2)
    links = linked(np.where(classes[:, None] == classes, 4 / np.bincount(classes)[classes], 0.001), rng)
    found = fewnode.classify(Graph.from_arrays(links, noisy(classes, 0.4, rng)), first(classes, 3)).to_frame()
    assert (found.label[:18] == 2).mean() > 0.85
    assert (found.label == 2).sum() < 27


def test_an_irrelevant_column_does_not_drown_the_rest(classes, rng):
    links = linked(np.where(classes[:, None] == classes, 0.012, 0.003), rng)
    graph = Graph.from_arrays(links, noisy(classes, 0.3, rng))
    junk = pa.table({"brand": rng.choice(list("abcd"), SIZE), "price": rng.normal(size=SIZE)})
    assert accuracy(replace(graph, columns=junk), classes, 3) > accuracy(graph, classes, 3) - 0.04


def test_a_wrong_label_is_kept_and_pointed_out(planted):
    graph, classes = planted(size=60)
    labels = first(classes, 8)
    wrong = next(iter(labels))
    labels[wrong] = 1
    prediction = fewnode.classify(graph, labels)
    assert {row: prediction.classes[c] for row, c in prediction.review.doubtful.items()} == {wrong: 0}
    assert prediction.to_frame().label[wrong] == 1


def test_confidence_is_low_where_nothing_can_be_learned(classes, rng):
    graph = Graph.from_arrays(linked(0.008, rng), rng.normal(size=(SIZE, 40)))
    assert fewnode.classify(graph, first(classes, 30)).expected_accuracy()[1] < 0.45


@pytest.mark.parametrize("features", [True, False])
def test_the_order_of_rows_changes_nothing(planted, rng, features):
    graph, classes = planted(size=60, features=features)
    edges = pd.DataFrame(np.transpose(graph.adjacency.nonzero()), columns=["source", "target"])
    words = graph.features if features else np.zeros((180, 0))
    nodes = pd.DataFrame(
        {"node": range(180), "text": [" ".join(f"word{i}" for i in np.flatnonzero(row)) for row in words]}
    )
    frames = [
        fewnode.classify(
            Graph.from_frames(
                edges.sample(frac=1, random_state=seed), nodes.sample(frac=1, random_state=seed)
            ),
            first(classes, 1),
        )
        .to_frame()
        .sort_values("node", ignore_index=True)
        for seed in (0, 1)
    ]
    pd.testing.assert_frame_equal(*frames, atol=2e-3)


@pytest.mark.parametrize(
    ("links", "features"),
    [
        (np.eye(2)[::-1], None),
        (np.zeros((2, 2)), None),
        (np.ones((5, 5)), np.ones((5, 3))),
        (np.zeros((5, 5)), np.zeros((5, 3))),
        (np.eye(40, k=1), None),
        (np.eye(30)[:1].repeat(30, 0), np.arange(30.0)[:, None]),
    ],
)
def test_degenerate_graphs_give_finite_answers(links, features):
    prediction = Auto().prepare(Graph.from_arrays(links, features)).fit({0: "a", 1: "b"}).predict()
    totals = prediction.probabilities.sum(1)
    assert ((totals > 0.5) & (totals < 1 + 1e-4)).all()


def test_high_effort_averages_several_seeds(planted):
    graph, classes = planted()
    runs = [fewnode.classify(graph, first(classes, 1), seed=seed).probabilities for seed in range(4)]
    averaged = fewnode.classify(graph, first(classes, 1), effort="high").probabilities
    np.testing.assert_allclose(averaged, np.mean(runs, axis=0), atol=1e-5)
    with pytest.raises(fewnode.InputError, match=r"one of 'normal'.* not 'max'"):
        Auto(effort="max")


def test_a_graph_that_cannot_fit_is_refused_with_what_it_needs(monkeypatch):
    monkeypatch.setattr("fewnode.core.limits.free_memory", lambda: 10**8)
    with pytest.raises(fewnode.InputError, match=r"200,000 nodes needs about 0\.4 GB"):
        Auto().prepare(Graph.from_arrays(sp.eye_array(200_000, k=1)))


def test_the_compact_views_of_large_graphs_agree_with_the_full_ones(planted, monkeypatch):
    graph, classes = planted(size=60)
    full = fewnode.classify(graph, first(classes, 2)).probabilities
    monkeypatch.setattr("fewnode.methods.auto.views.store.HALF_PRECISION_NODES", 0)
    monkeypatch.setattr("fewnode.methods.auto.views.store.ROWS_AT_ONCE", 50)
    compact = fewnode.classify(graph, first(classes, 2)).probabilities
    assert 0 < np.abs(compact - full).max() < 0.05
