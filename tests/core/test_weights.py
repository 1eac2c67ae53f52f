import numpy as np
import pandas as pd
import pytest

import fewnode
from fewnode import Graph

N_NODES = 300


def planted(n_edges, inside):
    """Distinct edges among three classes, and whether each stays in its class."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(N_NODES, size=(2, n_edges))
    b = np.where(rng.random(n_edges) < inside, b - b % 3 + a % 3, b)
    edges = pd.DataFrame({"source": np.minimum(a, b), "target": np.maximum(a, b)}).drop_duplicates()
    return edges, (edges.source % 3 == edges.target % 3).to_numpy()


def accuracy(edges):
    frame = fewnode.classify(Graph.from_frames(edges), {node: node % 3 for node in range(15)}).to_frame()
    return (frame.label == frame.node % 3)[frame.node < N_NODES].mean()


def test_money_that_says_nothing_costs_nothing():
    edges, _ = planted(800, 0.75)
    weighted = edges.assign(weight=np.random.default_rng(1).lognormal(3, 2.5, len(edges)))
    assert accuracy(weighted) > accuracy(edges) - 0.02 > 0.8


def test_money_that_tells_is_used():
    edges, inside = planted(2000, 0.1)
    weighted = edges.assign(weight=np.random.default_rng(1).lognormal(3 * inside, 1.5))
    assert accuracy(weighted) > 0.8 > 0.6 > accuracy(edges)


def test_scores_near_a_ceiling_keep_their_ratios():
    edges, inside = planted(300, 0.1)
    scores = np.random.default_rng(1).uniform(150, 250, len(edges)) + 700 * inside
    graph = Graph.from_frames(edges.assign(score=scores))
    ratios = graph.links.data / graph.adjacency.data
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-5)


@pytest.mark.parametrize("heavy", [1e9, 1e30])
@pytest.mark.parametrize("spread", [0, 0.3, 2])
def test_a_heavy_edge_leaves_the_others_as_they_were(heavy, spread):
    edges, _ = planted(800, 0.75)
    edges["weight"] = np.random.default_rng(1).lognormal(0, spread, len(edges))
    far = pd.DataFrame({"source": [1000], "target": [1001], "weight": [heavy]})
    before, after = (Graph.from_frames(each).undirected.data for each in (edges, pd.concat([edges, far])))
    np.testing.assert_allclose(after[:-2], before, rtol=0.01)
    assert after[-1] <= 10 * np.median(after)


def test_the_order_of_rows_and_the_unit_do_not_matter():
    edges, inside = planted(2000, 0.3)
    edges["weight"] = np.random.default_rng(1).lognormal(1.5 * inside, 1.5)
    back = np.arange(N_NODES)[::-1]
    turned = Graph.from_frames(edges.assign(weight=edges.weight * 64), pd.DataFrame({"id": back}))
    graph = Graph.from_frames(edges)
    np.testing.assert_allclose(turned.links[back][:, back].toarray(), graph.links.toarray())
    assert graph.with_rules(1).links is graph.adjacency
